# A pod's four components: the daemon, its ledger (the volume), its Lightning node and its agent.
# They share the host's network, so that the dashboard can stay on loopback; that takes Linux.
# docs/deploying.md has the steps.
name: souk-pod

services:
  pod:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command: [souk-pod, run]
    environment: {CREDENTIALS_DIRECTORY: /run/secrets}
    secrets: [souk-unlock]
    volumes: [ledger:/data]
    network_mode: host
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 60s
    depends_on: [lnd]
    restart: unless-stopped

  lnd:
    image: lightninglabs/lnd:v0.19.3-beta
    command:
      - --bitcoin.mainnet
      - --bitcoin.node=neutrino
      - --fee.url=https://nodes.lightning.computer/fees/v1/btc-fee-estimates.json
      - --rpclisten=127.0.0.1:10009
      - --norest
    volumes: [lnd:/root/.lnd]
    network_mode: host
    restart: unless-stopped

  # It gets neither volume. Put your own agent here.
  agent:
    image: node:22-slim
    command: [node, /agent/seller.mjs]
    user: node
    volumes: [../../examples:/agent:ro]
    network_mode: host
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    restart: unless-stopped

secrets:
  souk-unlock: {file: ./unlock.secret}

volumes: {ledger: {}, lnd: {}}
