# An ID server on PostgreSQL. Choose the two secrets once, then start it:
#
#   printf 'DB_PASSWORD=%s\nTOKEN=%s\n' $(openssl rand -hex 24) $(openssl rand -hex 24) > .env
#   docker compose up -d
#   docker compose exec allot allot tag create order
services:
  allot:
    build: .
    command: [serve, --listen, ":8080", --resp, ":6380", --log, json, --migrate]
    environment:
      ALLOT_DSN: postgres://allot:${DB_PASSWORD:?set DB_PASSWORD in .env}@db/allot?sslmode=disable
      ALLOT_TOKENS: ${TOKEN:?set TOKEN in .env} draw,lease,admin
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:6380:6380"]
    depends_on:
      db: { condition: service_healthy }
    read_only: true
    restart: unless-stopped
    stop_grace_period: 30s

  db:
    image: postgres:17
    environment:
      POSTGRES_USER: allot
      POSTGRES_PASSWORD: ${DB_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, allot]
      interval: 2s
      retries: 30
    restart: unless-stopped
    volumes: [counters:/var/lib/postgresql/data]

volumes:
  counters:
