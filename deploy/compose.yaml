# `deploy/start` makes the secrets and starts this; see docs/deploy.md.
name: flakeproof

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [inside]
  logging: {driver: local}

x-service: &service
  <<: *confined
  image: ${FLAKEPROOF_IMAGE:-flakeproof}
  pull_policy: never
  environment: {FLAKEPROOF_CONFIG: /etc/flakeproof/flakeproof.toml}
  volumes:
    - &settings ./flakeproof.toml:/etc/flakeproof/flakeproof.toml:ro
    - &authority ./secrets/ca:/etc/flakeproof/ca:ro
    - /var/lib/flakeproof
    - /tmp
  depends_on:
    nats: {condition: service_healthy}
    postgres: {condition: service_healthy}
  mem_limit: 2g
  stop_grace_period: 15s

x-checks: &checks {interval: 10s, timeout: 10s, start_period: 5m}

services:
  api:
    <<: *service
    command: serve api --host 0.0.0.0
    env_file: [secrets/api.env]
    healthcheck: {<<: *checks, test: "curl -fsk https://127.0.0.1:8470/readyz"}
    networks: [inside, outside]
    ports: ["${FLAKEPROOF_LISTEN:-127.0.0.1}:8470:8470"]
    volumes: [*settings, *authority, /var/lib/flakeproof, /tmp, "./secrets/api:/etc/flakeproof/secrets:ro"]

  ingest:
    <<: *service
    command: serve ingest --host 0.0.0.0
    env_file: [secrets/ingest.env]
    healthcheck: {<<: *checks, test: "curl -fs http://127.0.0.1:8471/readyz"}

  scorer:
    <<: *service
    command: serve scorer --host 0.0.0.0
    env_file: [secrets/scorer.env]
    healthcheck: {<<: *checks, test: "curl -fs http://127.0.0.1:8472/readyz"}

  classifier:
    <<: *service
    command: serve classifier --host 0.0.0.0
    env_file: [secrets/classifier.env, secrets/own-model.env]
    healthcheck: {<<: *checks, test: "curl -fs http://127.0.0.1:8473/readyz"}
    networks: [inside, outside]

  healer:
    <<: *service
    command: serve healer --host 0.0.0.0
    env_file: [secrets/healer.env, secrets/own-model.env, secrets/own-healer.env]
    healthcheck: {<<: *checks, test: "curl -fs http://127.0.0.1:8474/readyz"}
    networks: [inside, outside]

  pii_gate:
    <<: *service
    command: serve pii_gate --host 0.0.0.0
    env_file: [secrets/pii_gate.env]
    healthcheck: {<<: *checks, test: "curl -fs http://127.0.0.1:8475/readyz"}

  dispatcher:
    <<: *service
    command: serve dispatcher --host 0.0.0.0
    env_file: [secrets/dispatcher.env, secrets/own-dispatcher.env]
    healthcheck: {<<: *checks, test: "curl -fs http://127.0.0.1:8476/readyz"}
    networks: [inside, outside]

  advisor:
    <<: *service
    command: serve advisor --host 0.0.0.0
    env_file: [secrets/advisor.env]
    healthcheck: {<<: *checks, test: "curl -fs http://127.0.0.1:8477/readyz"}

  # For `docker compose run --rm admin COMMAND`.
  admin:
    <<: *service
    profiles: [commands]
    restart: "no"
    env_file: [secrets/admin.env]

  nats:
    <<: *confined
    image: nats:2.12-alpine
    user: "10001:10001"
    command: nats-server --config /etc/flakeproof/nats/server.conf
    volumes:
      - ./nats:/etc/flakeproof/nats:ro
      - ./secrets/nats:/etc/flakeproof/secrets:ro
      - nats:/var/tmp
    healthcheck: {<<: *checks, test: "wget -qO- http://127.0.0.1:8222/healthz"}
    networks: [inside, outside]
    ports: ["${FLAKEPROOF_LISTEN:-127.0.0.1}:4222:4222"]

  postgres:
    <<: *confined
    image: postgres:17-bookworm
    user: postgres
    entrypoint: sh /etc/flakeproof/postgres/start.sh
    volumes:
      - ./postgres:/etc/flakeproof/postgres:ro
      - ./secrets/postgres:/etc/flakeproof/secrets:ro
      - postgres:/var/lib/postgresql/data
    tmpfs: [/tmp, "/run/postgresql:uid=999,gid=999"]
    shm_size: 256m
    healthcheck: {<<: *checks, test: "pg_isready --host 127.0.0.1 --dbname flakeproof"}
    stop_signal: SIGINT
    stop_grace_period: 60s

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command: --config.file /etc/flakeproof/prometheus/compose.yml --storage.tsdb.path /prometheus
    volumes: ["./prometheus:/etc/flakeproof/prometheus:ro", "prometheus:/prometheus"]
    networks: [inside, outside]

  grafana:
    <<: *confined
    image: grafana/grafana:12.2.0
    env_file: [secrets/grafana.env]
    environment:
      GF_PATHS_PROVISIONING: /etc/flakeproof/grafana/provisioning
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      FLAKEPROOF_DASHBOARDS: /etc/flakeproof/grafana/dashboards
      PROMETHEUS_URL: http://prometheus:9090
    volumes: ["./grafana:/etc/flakeproof/grafana:ro", "grafana:/var/lib/grafana"]
    tmpfs: [/tmp]
    networks: [inside, outside]
    ports: ["127.0.0.1:3000:3000"]

networks:
  inside: {internal: true}
  outside:

volumes: {nats: {}, postgres: {}, prometheus: {}, grafana: {}}
