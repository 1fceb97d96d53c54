# A PostgreSQL server with pgomics installed; see docs/server.md.
#   POSTGRES_PASSWORD=... docker compose up --wait
name: pgomics

services:
  postgres: &server
    build:
      context: .
      dockerfile: docker/Dockerfile
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the postgres role}
    command:
      - postgres
      - --shared_buffers=1GB
      - --work_mem=128MB
      - --wal_buffers=64MB
      - --max_wal_size=4GB
      - --jit=off
    ports:
      - 127.0.0.1:${PGOMICS_PORT:-5432}:5432
    shm_size: 1gb
    volumes:
      - data:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the server that runs the installation listens on a Unix socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 2s
      start_period: 5m

  # With --profile shards. The coordinator reaches them by name; see docs/scale.md.
  shard1: &shard
    <<: *server
    profiles: [shards]
    ports: []
    volumes:
      - shard1:/var/lib/postgresql
  shard2:
    <<: *shard
    volumes:
      - shard2:/var/lib/postgresql

volumes:
  data:
  shard1:
  shard2:
