# Needs a .env file with the secrets: see docs/deployment.md.
name: pithead

x-pithead: &pithead
  build: .
  init: true
  restart: unless-stopped
  volumes:
    - storage:/storage

# A setting with no value is passed on from .env or the shell, if it is set there.
x-shared-settings: &shared-settings
  PITHEAD_REDIS_URL: ${PITHEAD_REDIS_URL:-redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0}
  PITHEAD_STORAGE_URL: ${PITHEAD_STORAGE_URL:-/storage}
  PITHEAD_LOG_FORMAT: ${PITHEAD_LOG_FORMAT:-json}
  PITHEAD_CA_FILE:
  PITHEAD_AUDIT_DAYS:
  PITHEAD_LONG_JOBS:
  PITHEAD_MAX_MEMORY:
  PITHEAD_MAX_UPLOAD:
  PITHEAD_MODEL_CACHE:
  PITHEAD_PLUGINS:
  PITHEAD_QUERY_TIMEOUT:
  PITHEAD_STORAGE_CACHE:
  PITHEAD_TRUSTED_PROXY:
  PITHEAD_WARM_UP:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:

x-catalog-settings: &catalog-settings
  PITHEAD_DATABASE_URL: ${PITHEAD_DATABASE_URL:-postgresql://pithead:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/pithead}
  PITHEAD_URL: ${PITHEAD_URL:-http://127.0.0.1:8700}
  PITHEAD_SECRET_KEY:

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
      PITHEAD_TLS_CERTIFICATE:
      PITHEAD_TLS_KEY:
      PITHEAD_OIDC_ISSUER:
      PITHEAD_OIDC_CLIENT_ID:
      PITHEAD_OIDC_CLIENT_SECRET:
      PITHEAD_OIDC_SCOPES:
      PITHEAD_OIDC_GROUPS_CLAIM:
      PITHEAD_OIDC_GROUPS:
      PITHEAD_OIDC_SESSION_HOURS:
      PITHEAD_OIDC_TOKEN_DAYS:
    ports:
      - ${PITHEAD_BIND:-127.0.0.1}:8700:8700
    depends_on: *servers
    healthcheck:
      <<: *health
      test: [CMD, pithead, alive, web]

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
