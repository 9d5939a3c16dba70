# The chart creates no secret. docs/kubernetes.md says how to create the ones that it names.

image:
  # The image that you built from the Dockerfile.
  repository: warden
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

keys:
  # Has keys.json. Only the API mounts it.
  secretName: warden-keys
  # Has log.key, the log's public verifier key, for the archiver.
  publicConfigMapName: warden-log-key

kafka:
  # HOST:PORT, separated by commas. Empty: no relay runs, and the archiver reads the outbox.
  brokers: ""
  topic: warden.decisions
  # Optional. Its keys, such as KAFKA_SASL_PASSWORD, become environment variables.
  secretName: ""

# Environment variables, volumes and mounts for every process, such as a certificate authority's file.
env: {}
extraVolumes: []
extraVolumeMounts: []

# Each process has its own Postgres role. Its secret has DATABASE_URL, and optionally WARDEN_AUDIT_DATABASE_URL and any
# other secret setting.
migrate:
  secretName: warden-owner
  apiRole: warden_api
  relayRole: warden_relay
  archiverRole: warden_archiver
  # See "warden migrate --keep-controls".
  keepControls: false
  env: {}
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 1Gi }

api:
  secretName: warden-api
  replicas: 2
  # Each pod saves its newest checkpoint on a volume of its own, to detect lost commits after it is replaced.
  state:
    # Default: the cluster's default class.
    storageClassName: ""
    size: 1Gi
  # An existing ReadWriteMany PersistentVolumeClaim that all pods share instead. The API is then a Deployment.
  stateClaimName: ""
  env: {}
  resources:
    requests: { cpu: "1", memory: 512Mi }
    limits: { memory: 1Gi }

relay:
  secretName: warden-relay
  # One is active, and the others are on standby.
  replicas: 1
  env: {}
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 512Mi }

archiver:
  secretName: warden-archiver
  replicas: 1
  env: {}
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 1Gi }

service:
  type: ClusterIP
  port: 8710

networkPolicy:
  enabled: true
  # The peers that may reach the API, such as tool servers, an ingress controller and Prometheus. Default: the pods of
  # the release's namespace.
  apiClients:
    - podSelector: {}
  # Egress rules for every process, besides DNS. Add `to` to limit them to your Postgres and Kafka.
  egress:
    - ports: [{ port: 5432 }, { port: 9092 }, { port: 9093 }]
  # Further egress rules for the API: identity providers, fact sources, webhooks and a trace collector.
  apiEgress:
    - ports: [{ port: 443 }, { port: 4318 }]

# Requires the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

nodeSelector: {}
tolerations: []
