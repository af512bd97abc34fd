# UNRUN: only this file's syntax has been checked. local.sh starts the same parts, and is tested.
#
# Put POSTGRES_PASSWORD (letters and digits), TASKWOOD_API_TOKEN and your model's settings in
# deploy/.env, then: docker compose -f deploy/compose.yaml up --build
name: taskwood

services:
  postgres:
    image: postgres:15
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: taskwood
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, taskwood]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30
    restart: unless-stopped

  worker:
    build: {context: .., dockerfile: deploy/Dockerfile}
    deploy: {replicas: 2}
    init: true
    env_file: .env
    environment:
      TASKWOOD_DATABASE_URL: postgresql://taskwood:${POSTGRES_PASSWORD}@postgres/taskwood
      TASKWOOD_API_TOKEN: ${TASKWOOD_API_TOKEN:?Set it in deploy/.env}
      REDIS_URL: redis://redis:6379/0
    ports: ["127.0.0.1:2026-2027:2026"]
    volumes: [workspace:/workspace, home:/home/taskwood/data]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    stop_grace_period: 40s  # Aegra lets runs finish for 30
    restart: unless-stopped

volumes:
  postgres:
  workspace:
  home:
