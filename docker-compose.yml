# Needs a .env file with the three secrets: see docs/deployment.md.
name: pithead

x-pithead: &pithead
  build: .
  init: true
  restart: unless-stopped
  volumes:
    - storage:/storage

x-shared-settings: &shared-settings
  PITHEAD_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  PITHEAD_STORAGE_URL: /storage

x-catalog-settings: &catalog-settings
  PITHEAD_DATABASE_URL: postgresql://pithead:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/pithead
  PITHEAD_URL: ${PITHEAD_URL:-http://127.0.0.1:8700}

x-servers: &servers
  redis: { condition: service_healthy }
  postgres: { condition: service_healthy }

x-health: &health
  interval: 15s
  timeout: 10s
  start_period: 60s

services:
  redis:
    image: redis:7.4
    # It saves nothing: the catalog is the record.
    command: [redis-server, --save, "", --hz, "50", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    restart: unless-stopped
    healthcheck:
      test: redis-cli ping | grep PONG
      interval: 5s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: pithead
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - catalog:/var/lib/postgresql/data
    restart: unless-stopped
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username pithead
      interval: 5s

  web:
    <<: *pithead
    command: [web, --host, 0.0.0.0, --port, "8700"]
    environment:
      <<: [*shared-settings, *catalog-settings]
      PITHEAD_TOKEN: ${PITHEAD_TOKEN:?set it in .env}
    ports:
      - ${PITHEAD_BIND:-127.0.0.1}:8700:8700
    depends_on: *servers
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8700/healthz')"]

  coordinator:
    <<: *pithead
    command: [coordinator]
    environment:
      <<: [*shared-settings, *catalog-settings]
    depends_on: *servers
    healthcheck:
      <<: *health
      test: [CMD, pithead, alive, coordinator]

  worker:
    <<: *pithead
    command: [worker, --workers, "${WORKER_SLOTS:-2}"]
    environment: *shared-settings
    depends_on:
      redis: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, pithead, alive, worker]

volumes:
  catalog:
  storage:
