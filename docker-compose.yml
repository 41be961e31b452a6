# docker compose run --rm dailiao init
# docker compose up --wait
#
# docs/deployment.md is the guide. This needs Compose 2.24 or later.

name: dailiao

services:
  dailiao:
    build: .
    # Optional. Any key of the config can be set here, as in DAILIAO_LOG__LEVEL=debug.
    env_file:
      - path: .env
        required: false
    volumes:
      # The config holds the key, so keep copies of these two apart.
      - config:/config
      - data:/data
    ports:
      # Loopback only: a published port bypasses the host's firewall, and /metrics has no login.
      - 127.0.0.1:29330:29330
    extra_hosts:
      - host.docker.internal:host-gateway
    depends_on:
      postgres:
        condition: service_healthy
        required: false
    restart: unless-stopped
    init: true
    # The bridge stops within about 7 s. Docker's default of 10 leaves a busy host little room.
    stop_grace_period: 20s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      # Each linked account and each open session holds a socket.
      nofile: 65536
    logging: &logging
      driver: json-file
      options: {max-size: 20m, max-file: "5"}

  postgres:
    profiles: [postgres]
    image: docker.io/library/postgres:15-bookworm
    environment:
      POSTGRES_USER: dailiao
      POSTGRES_DB: dailiao
      # Requiring it here would stop SQLite's users too. The image refuses to start without one.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=dailiao]
      interval: 5s
      start_period: 60s
    restart: unless-stopped
    logging: *logging

volumes:
  config:
  data:
  postgres:
