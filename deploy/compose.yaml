# Three nodes on one host. Set SLUICE_PASSWORD and SLUICE_CLUSTER_SECRET, then:
#   docker compose -f deploy/compose.yaml up --build --wait
name: sluice

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    SLUICE_PEERS: sluice-1:7379,sluice-2:7379,sluice-3:7379
    SLUICE_PASSWORD: ${SLUICE_PASSWORD:?choose a password for clients}
    SLUICE_CLUSTER_SECRET: ${SLUICE_CLUSTER_SECRET:?choose another secret for the nodes}
  mem_limit: 2g # keys and values may take half, and stalled clients 640 MB
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  sluice-1:
    <<: *node
    command: [serve, --advertise, "sluice-1:7379"]
    ports: ["127.0.0.1:7379:7379", "127.0.0.1:8379:8379"]
    volumes: ["data-1:/data"]
  sluice-2:
    <<: *node
    command: [serve, --advertise, "sluice-2:7379"]
    ports: ["127.0.0.1:7380:7379", "127.0.0.1:8380:8379"]
    volumes: ["data-2:/data"]
  sluice-3:
    <<: *node
    command: [serve, --advertise, "sluice-3:7379"]
    ports: ["127.0.0.1:7381:7379", "127.0.0.1:8381:8379"]
    volumes: ["data-3:/data"]

volumes:
  data-1:
  data-2:
  data-3:
