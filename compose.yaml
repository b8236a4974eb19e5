# A cluster on one machine. docs/tasks/install.md says how to start it.
# It needs Docker Compose 2.23.1 or later, for the `content` of a config.
x-infoant: &infoant
  build: .
  restart: unless-stopped
  stop_grace_period: 15s
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started
  environment:
    INFOANT_LEDGER: postgresql://infoant:${DB_PASSWORD:?}@postgres:5432/ledger
    INFOANT_DB: postgresql://infoant:${DB_PASSWORD:?}@postgres:5432/torrents
    INFOANT_CONSOLE_DB: postgresql://infoant:${DB_PASSWORD:?}@postgres:5432/torrents
    INFOANT_DB_TYPE: postgresql
    INFOANT_BROKER: redis://redis:6379/0
    INFOANT_SECRET_KEY: ${SECRET_KEY:?}
    # Docker hides a caller's own address, so it is the token that makes a master.
    INFOANT_MASTERS: 0.0.0.0/0,::/0
    INFOANT_TOKENS: admin:${ADMIN_TOKEN:?}
    INFOANT_TOKEN: admin:${ADMIN_TOKEN:?}
    INFOANT_OPERATORS: admin
    INFOANT_WORKERS: "2"  # each keeps up to 16 of PostgreSQL's connections

services:
  front:
    <<: *infoant
    command: [serve]
    ports: ["127.0.0.1:8710:8710"]

  node:
    <<: *infoant
    command: [worker]
    healthcheck:
      disable: true  # a node has no port; the front's console lists those that are alive

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    environment:
      POSTGRES_USER: infoant
      POSTGRES_PASSWORD: ${DB_PASSWORD:?}
      POSTGRES_DB: torrents
    configs:
      - source: make-ledger
        target: /docker-entrypoint-initdb.d/ledger.sql
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=infoant, --dbname=ledger]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, ""]

configs:
  make-ledger:
    content: CREATE DATABASE ledger;

volumes:
  postgres:
