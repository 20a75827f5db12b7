# A relay behind TLS. Caddy gets the certificate, so DOMAIN must point at this machine.
#   DOMAIN=relay.example.com ANCHOR=npub1… docker compose -f deploy/compose/relay.yaml up -d
name: souk-relay

services:
  souk:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command: [souk, serve, --config, /etc/souk.toml]
    configs: [{source: souk, target: /etc/souk.toml}]
    volumes: [souk:/data]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    ulimits: {nofile: 65536}
    restart: unless-stopped

  caddy:
    image: caddy:2
    command: [caddy, reverse-proxy, --from, "${DOMAIN}", --to, "souk:7447"]
    ports: ["80:80", "443:443"]
    networks: {default: {ipv4_address: 172.29.74.250}}
    volumes: [caddy:/data]
    restart: unless-stopped

configs:
  souk:
    content: |
      url = "wss://${DOMAIN:?name the relay's domain}"
      trusted_proxies = ["172.29.74.250"]
      [ranking]
      anchors = ["${ANCHOR:?name a buyer whose reviews you trust}"]

networks:
  default: {ipam: {config: [{subnet: 172.29.74.0/24}]}}

volumes: {souk: {}, caddy: {}}
