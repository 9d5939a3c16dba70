# An agent that can reach nothing but the proxy. Build Warden first, with `make build`. Needs Docker Engine 28 or later.
name: warden-sandbox

x-node: &node
  image: node:26-slim
  user: node
  working_dir: /app
  volumes: ["../..:/app:ro"]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  agent:
    image: ${AGENT_IMAGE:?the image that runs your agent}
    environment:
      MCP_URL: http://proxy:8711/mcp
      CREDENTIAL_FILE: /run/warden/credential
    # The orchestrator renews the credential in this directory. No other host path is mounted.
    volumes: ["${CREDENTIAL_DIR:?a directory that contains the agent's credential}:/run/warden:ro"]
    networks: [sandbox]
    user: "65534:65534"
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    pids_limit: 256
    mem_limit: 1g
    depends_on: [proxy]

  proxy:
    <<: *node
    # The bank is the proxy's child process, so it has no port at all.
    command: >-
      node dist/cli/main.js proxy --listen 0.0.0.0:8711 --config examples/bank/proxy.yaml
      -- node examples/bank/server.ts --ledger /tmp/ledger.csv
    environment:
      WARDEN_URL: ${WARDEN_URL:?Warden's URL as seen from a container}
      WARDEN_TOKEN: ${WARDEN_TOKEN:?a tool-server token for the payments surface}
    networks: [sandbox, outside]

networks:
  sandbox:
    # `internal` removes the outbound route. Without `isolated`, the host would be reachable at the bridge's address.
    internal: true
    driver_opts: { com.docker.network.bridge.gateway_mode_ipv4: isolated }
  outside: {}
