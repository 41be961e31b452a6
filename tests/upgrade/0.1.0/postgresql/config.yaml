# dailiao's configuration. It holds secrets, so keep it to yourself.
# docs/configuration.md lists every key. After a change, run `dailiao check`.

# The bot's Matrix account. With an appservice_token, !link needs no sign-in:
# see `dailiao registration`.
matrix:
  homeserver: "http://127.0.0.1:33873"
  user_id: "@bot:localhost"
  password: "correct horse battery"
  appservice_token: "an-appservice-token-for-the-tests"

# Seals tokens and messages in the store, and in its backups. Nothing else opens them,
# so keep a copy elsewhere. To change it, run `dailiao rotate-key`.
secret_key: "rAslTzkL5QGjNnhHcEcze1V9xtyF4qTjQXf0YzQXFHo"

# The store is a SQLite file in data_dir, unless database names a PostgreSQL.
# data_dir comes from the environment.
# database comes from the environment.

# Where companions come from. Owners get the first, unless they name another.
backends:
  pouchy:
    type: "pouchy"
    base_url: "http://127.0.0.1:45855"
  local: {type: openai, base_url: "http://127.0.0.1:35339/v1", model: simulated}

# Who may enrol. By default, the users of the bot's own server.
access:
  # owners: "*:example.org, @friend:matrix.org"

# Health, metrics and the link page, which owners reach at public_url.
http:
  # listen comes from the environment.
  # public_url: "https://dailiao.example.org"

# The bot's language until a person chooses with !lang: en or zh.
# language: "en"

streaming: {enabled: true}
