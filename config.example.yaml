# dailiao's configuration. Copy this to config.yaml, fill in `matrix`, and start with
#   dailiao run --config config.yaml
# Or have `dailiao init` write one.
# All else is optional and shown with its default. docs/configuration.md lists every key.
#
# Any key can come from the environment instead:  DAILIAO_MATRIX__PASSWORD=...
# Any secret can come from a file:                password_file: /run/secrets/password

# The bot's Matrix account. Make one for it alone.
matrix:
  homeserver: https://matrix.example.org
  user_id: "@dailiao:example.org"  # ids need their quotes
  password: "change me"
  # access_token: "..."            # instead of the password
  # recovery_key: "..."            # only if the account already has a cross-signing identity
  # appservice_token: "..."        # lets !link skip the sign-in: see `dailiao registration`

# Holds the SQLite file. Keep this config and the secret key outside it.
data_dir: ./data

# PostgreSQL instead of SQLite. Replicas that share it need the same secret_key.
# database: postgresql://dailiao:password@localhost/dailiao

# Seals tokens and messages in the database: 32 characters or more. If you give none, one is
# generated, as `secret_key` beside this file. Keep a copy either way:
# nothing else opens the database.
# secret_key: "..."

# Where companions come from. Owners get the first, unless they name another.
backends:
  pouchy:
    type: pouchy
    base_url: https://www.pouchy.ai
  # local:                         # Ollama, llama.cpp, vLLM or a hosted API
  #   type: openai
  #   base_url: http://127.0.0.1:11434/v1
  #   model: qwen3:8b
  #   api_key: "..."               # if the server wants one; it needs owners or access.owners
  #   vision: true                 # false for a model that takes no pictures
  #   tools: true
  #   history_characters: 8000
  #   max_reply_tokens: 1000       # reasoning counts too; by default, the server's limit
  #   extra_body: {temperature: 0.7}
  #   headers: {X-Title: dailiao}  # they may hold a key, so they need owners too
  #   owners: ["@ann:example.org"] # on any backend; by default, all who may enrol
  #   budget: {turns: 5000, tokens: 20000000, call_minutes: 300}  # a month: see docs/usage.md
  # neko:                          # it must serve nothing else: see docs/neko.md
  #   type: neko
  #   base_url: http://127.0.0.1:48911
  #   template: Receptionist       # the character of which each visitor gets a copy
  #   access_key: "..."            # if the server wants one
  #   max_characters: 200

# Turns voice notes into text, through an OpenAI-compatible server. Off without base_url.
transcription:
  # base_url: http://127.0.0.1:8000/v1
  # api_key: "..."  # it needs access.owners
  model: whisper-1

# Speaks in calls, and a plain model's replies. Off without base_url.
speech:
  # base_url: http://127.0.0.1:8000/v1
  # api_key: "..."  # it needs access.owners
  model: tts-1
  voice: alloy

# Calls need the extra `calls`, and each owner's `!calls on`.
calls:
  max: 4
  max_duration: 10m
  # private_networks: [192.168.0.0/16]

assistant:
  # backend: local  # an openai backend that turns owners' sentences into commands
  note_characters: 4000
  # house_instructions: Never give legal or medical advice.  # for every companion

# Ranks passages of notes by meaning too. Off without base_url.
embeddings:
  # base_url: http://127.0.0.1:11434/v1
  # api_key: "..."  # it needs access.owners
  model: text-embedding-3-small

# Owners' calendars must be public and https, unless they are at one of these.
# calendar:
#   private_hosts: ["calendar.internal:5232"]

# Shows a reply as it grows, by editing one message.
streaming:
  enabled: false
  max_edits: 8

# Who may enrol. By default, the users of the bot's own server.
# An api_key needs it written out, and so does `dailiao registration`.
# access:
#   owners: ["*:example.org", "@friend:matrix.org"]

# How each owner begins. They can change both.
new_owners:
  mode: auto  # auto, away, draft or watch
  # timezone: Europe/Berlin  # unless their profile has one

# A room that hears of what only you can mend. It needs a second account, made for it alone.
# admin:
#   invite: ["@you:example.org"]
#   user_id: "@dailiao-alerts:example.org"
#   password: "..."  # or access_token

# Owners' homeservers that are private, or that their .well-known does not name.
# link:
#   servers: [{name: example.net, url: "https://matrix.example.net"}]

# A turn is one request to a companion, which its owner may pay for.
limits:
  turns_per_visitor_per_minute: 10
  turns_per_visitor_per_day: 100
  turns_per_owner_per_day: 500
  # turns_per_owner_per_month: 3000
  # tokens_per_owner_per_month: 5000000
  # call_minutes_per_owner_per_month: 60
  # owners:             # other values of the keys above, for some owners
  #   - {id: "@ann:example.org", turns_per_owner_per_day: 50, turns_per_owner_per_month: 500}
  max_message_age: 24h  # an older message is left to the owner
  max_draft_age: 12h    # an older draft is never sent

# How long finished messages stay in the database.
retention: 7d

# Open connections to companions. A closed one resumes with the next message.
sessions:
  max: 10000
  idle: 15m

pairing:
  expires_after: 1h

# Health, metrics and the link page. Let only /link/ through to the internet.
http:
  listen: 127.0.0.1:29330
  # public_url: https://dailiao.example.org  # https, unless it is on loopback

log:
  level: info   # debug, info, warning or error
  format: auto  # json, text, or auto: text on a terminal, else json

# The language that the bot speaks until a person chooses with !lang: en or zh.
language: en
