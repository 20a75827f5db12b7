# Three Souk nodes on three NATS servers. On one machine it shows the settings; spread them out to survive one.
#   openssl rand -hex 32 > deploy/compose/indexer.secret && sudo chown 65532 deploy/compose/indexer.secret
#   URL=wss://relay.example.com ANCHOR=npub1… NATS_PASSWORD=… docker compose -f deploy/compose/cluster.yaml up -d
# docs/cluster.md says how to replace a node.
name: souk-cluster

x-souk: &souk
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  command: [souk, serve, --url, "${URL:?say where clients reach the cluster}", --anchor, "${ANCHOR:?name a buyer whose reviews you trust}"]
  environment:
    SOUK_CLUSTER: nats://souk:${NATS_PASSWORD}@nats1:4222,nats://souk:${NATS_PASSWORD}@nats2:4222,nats://souk:${NATS_PASSWORD}@nats3:4222
  secrets: [{source: indexer, target: /data/indexer.key}]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped

x-nats: &nats
  image: nats:2.15
  configs: [{source: nats, target: /etc/nats.conf}]
  restart: unless-stopped

services:
  souk1: {<<: *souk, volumes: [souk1:/data], ports: ["127.0.0.1:7441:7447"]}
  souk2: {<<: *souk, volumes: [souk2:/data], ports: ["127.0.0.1:7442:7447"]}
  souk3: {<<: *souk, volumes: [souk3:/data], ports: ["127.0.0.1:7443:7447"]}
  nats1: {<<: *nats, volumes: [nats1:/data], command: [--config, /etc/nats.conf, --name, nats1]}
  nats2: {<<: *nats, volumes: [nats2:/data], command: [--config, /etc/nats.conf, --name, nats2]}
  nats3: {<<: *nats, volumes: [nats3:/data], command: [--config, /etc/nats.conf, --name, nats3]}

configs:
  nats:
    content: |
      http_port: 8222
      jetstream { store_dir: /data, sync_interval: always }
      authorization { user: souk, password: "${NATS_PASSWORD:?choose a password of letters and digits}" }
      cluster {
        name: souk
        port: 6222
        authorization { user: route, password: "${NATS_PASSWORD}" }
        routes: [
          "nats://route:${NATS_PASSWORD}@nats1:6222"
          "nats://route:${NATS_PASSWORD}@nats2:6222"
          "nats://route:${NATS_PASSWORD}@nats3:6222"
        ]
      }

secrets:
  indexer: {file: ./indexer.secret}

volumes: {souk1: {}, souk2: {}, souk3: {}, nats1: {}, nats2: {}, nats3: {}}
