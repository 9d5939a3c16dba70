# Postgres, Kafka, two API replicas, the relay and the archiver on one host.
#
#   deploy/make-env.sh && docker compose up --build --wait
name: warden

x-warden: &warden
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [inside]

x-daemon: &daemon
  <<: *warden
  restart: unless-stopped
  stop_grace_period: 25s
  depends_on:
    keys: { condition: service_completed_successfully }
    migrate: { condition: service_completed_successfully }
    kafka: { condition: service_healthy }

x-api: &api
  <<: *daemon
  command: [serve]
  volumes: ["keys:/var/lib/warden:ro", "heads:/var/lib/warden-state"]
  networks: [inside, outside]
  environment:
    DATABASE_URL: postgres://warden_api:${WARDEN_API_PASSWORD:?run deploy/make-env.sh}@postgres:5432/warden
    WARDEN_AUDIT_DATABASE_URL: postgres://warden_api:${WARDEN_API_PASSWORD:?}@postgres:5432/warden_audit
    KAFKA_BROKERS: kafka:9092
    WARDEN_PIPELINE: none
    WARDEN_STATE_DIR: /var/lib/warden-state
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8710/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 5s
    start_period: 30s

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=256MB, -c, max_wal_size=4GB, -c, autovacuum_naptime=10s]
    shm_size: 256m
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-env.sh}
      WARDEN_OWNER_PASSWORD: ${WARDEN_OWNER_PASSWORD:?}
      WARDEN_API_PASSWORD: ${WARDEN_API_PASSWORD:?}
      WARDEN_RELAY_PASSWORD: ${WARDEN_RELAY_PASSWORD:?}
      WARDEN_ARCHIVER_PASSWORD: ${WARDEN_ARCHIVER_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql
      - ./deploy/postgres/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    networks: [inside]
    healthcheck:
      # By TCP, which the temporary server that runs roles.sql does not listen on.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 2s
      retries: 60

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    networks: [inside]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/9092"]
      interval: 2s
      retries: 60

  keys:
    <<: *warden
    command: [keys, init, --public=/var/lib/warden-public/log.key]
    volumes: ["keys:/var/lib/warden", "public-keys:/var/lib/warden-public"]

  migrate:
    <<: *warden
    command: [migrate, --api-role=warden_api, --relay-role=warden_relay, --archiver-role=warden_archiver]
    environment:
      DATABASE_URL: postgres://warden_owner:${WARDEN_OWNER_PASSWORD:?run deploy/make-env.sh}@postgres:5432/warden
      WARDEN_AUDIT_DATABASE_URL: postgres://warden_owner:${WARDEN_OWNER_PASSWORD:?}@postgres:5432/warden_audit
    depends_on:
      postgres: { condition: service_healthy }

  api-1:
    <<: *api
    ports: ["127.0.0.1:8710:8710"]

  api-2:
    <<: *api
    ports: ["127.0.0.1:8711:8710"]

  relay:
    <<: *daemon
    command: [relay]
    environment:
      DATABASE_URL: postgres://warden_relay:${WARDEN_RELAY_PASSWORD:?run deploy/make-env.sh}@postgres:5432/warden
      WARDEN_AUDIT_DATABASE_URL: postgres://warden_relay:${WARDEN_RELAY_PASSWORD:?}@postgres:5432/warden_audit
      KAFKA_BROKERS: kafka:9092

  archiver:
    <<: *daemon
    command: [archiver, --key=/var/lib/warden-public/log.key]
    volumes: ["public-keys:/var/lib/warden-public:ro"]
    environment:
      DATABASE_URL: postgres://warden_archiver:${WARDEN_ARCHIVER_PASSWORD:?run deploy/make-env.sh}@postgres:5432/warden
      WARDEN_AUDIT_DATABASE_URL: postgres://warden_archiver:${WARDEN_ARCHIVER_PASSWORD:?}@postgres:5432/warden_audit
      KAFKA_BROKERS: kafka:9092

# Postgres and Kafka publish no port, and only the API replicas can reach anything beyond these containers.
networks:
  inside: { internal: true }
  outside:

volumes:
  postgres:
  kafka:
  keys:
  public-keys:
  heads:
