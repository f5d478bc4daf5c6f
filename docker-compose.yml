# Run deploy/setup once, then `docker compose up --build --wait`. See docs/operate/deploy.md.
name: readback

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-checks: &checks
  interval: 5s
  timeout: 5s
  start_period: 2m

services:
  readback:
    <<: *confined
    build: .
    hostname: readback
    restart: unless-stopped
    init: true # reaps Chromium's children
    stop_grace_period: 1m
    env_file:
      - deploy/defaults.env
      - {path: readback.env, required: false, format: raw} # a secret may have $ or #
    ports: ["${BIND_ADDRESS:-127.0.0.1}:${HTTP_PORT:-8420}:8420"]
    volumes: ["readback:/var/lib/readback"]
    networks: [default, store]
    depends_on:
      nats: {condition: service_healthy}
      clickhouse: {condition: service_healthy}

  # Makes the keys for NATS in Readback's data folder, and gives NATS its half of them.
  nats-config:
    <<: *confined
    build: .
    entrypoint: [sh, -c, "umask 077 && readback nats-config > /var/lib/nats/readback.conf"]
    healthcheck: {disable: true}
    network_mode: none
    volumes: ["readback:/var/lib/readback", "nats:/var/lib/nats"]

  nats:
    <<: *confined
    image: nats:2.15.3-alpine
    command: [nats-server, --config, /etc/nats/nats.conf]
    user: "10001:10001" # the owner of the volume
    restart: unless-stopped
    ports: ["${BIND_ADDRESS:-127.0.0.1}:${NATS_PORT:-4222}:4222"]
    volumes: ["nats:/var/lib/nats", "./deploy/nats.conf:/etc/nats/nats.conf:ro"]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    depends_on:
      nats-config: {condition: service_completed_successfully}

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      CLICKHOUSE_USER: readback # in place of the user "default"
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?run deploy/setup first}
    ulimits:
      nofile: {soft: 262144, hard: 262144}
    volumes: ["clickhouse:/var/lib/clickhouse", "./deploy/clickhouse.xml:/etc/clickhouse-server/config.d/readback.xml:ro"]
    networks: [store]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, --no-proxy, -O, /dev/null, "http://127.0.0.1:8123/ping"]

  marquez:
    profiles: [marquez]
    image: marquezproject/marquez:0.51.1
    restart: unless-stopped
    environment:
      MARQUEZ_CONFIG: /etc/marquez.yml
      POSTGRES_PASSWORD: ${MARQUEZ_PASSWORD:?run deploy/setup first}
    volumes: ["./deploy/marquez.yml:/etc/marquez.yml:ro"]
    networks: [default, marquez]
    healthcheck:
      <<: *checks
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/5000"]
    depends_on:
      marquez-db: {condition: service_healthy}

  marquez-web:
    profiles: [marquez]
    image: marquezproject/marquez-web:0.51.1
    restart: unless-stopped
    environment: {MARQUEZ_HOST: marquez, MARQUEZ_PORT: "5000", WEB_PORT: "3000"}
    # Marquez has no sign-in, so BIND_ADDRESS does not move it.
    ports: ["127.0.0.1:${MARQUEZ_WEB_PORT:-3000}:3000"]
    healthcheck:
      <<: *checks
      test: [CMD, node, -e, "require('net').connect(3000, '127.0.0.1', () => process.exit(0))"]
    depends_on:
      marquez: {condition: service_healthy}

  marquez-db:
    profiles: [marquez]
    image: postgres:16-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: marquez
      POSTGRES_PASSWORD: ${MARQUEZ_PASSWORD:?run deploy/setup first}
    volumes: ["marquez:/var/lib/postgresql/data"]
    networks: [marquez]
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, marquez]

networks:
  store: {internal: true}
  marquez: {internal: true}

volumes:
  readback:
  nats:
  clickhouse:
  marquez:
