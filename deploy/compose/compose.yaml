# Two gateways in front of the demo's shop, with all that a fleet can use. Run ./make-secrets once, then:
#   docker compose up --build
name: tidegate

x-locked: &locked
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-tidegate: &tidegate
  <<: *locked
  build: { context: ../.., dockerfile: deploy/Dockerfile }

x-gateway: &gateway
  <<: *tidegate
  environment:
    TIDEGATE_ADMIN_TOKEN: ${TIDEGATE_ADMIN_TOKEN:?run ./make-secrets first}
    REDIS_PASSWORD: ${REDIS_PASSWORD:?run ./make-secrets first}
    NATS_TOKEN: ${NATS_TOKEN:?run ./make-secrets first}
    # The shop makes its keys in the same way.
    HELPDESK_KEY: demo-key-of-helpdesk${TIDEGATE_DEMO_SECRET:?run ./make-secrets first}
    ANALYST_KEY: demo-key-of-analyst${TIDEGATE_DEMO_SECRET:?run ./make-secrets first}
    COPYWRITER_KEY: demo-key-of-copywriter${TIDEGATE_DEMO_SECRET:?run ./make-secrets first}
    FIRST_PROVIDER_KEY: sk-demo-first${TIDEGATE_DEMO_SECRET:?run ./make-secrets first}
    SECOND_PROVIDER_KEY: sk-demo-second${TIDEGATE_DEMO_SECRET:?run ./make-secrets first}
  depends_on: [redis, nats, jaeger]
  # drain.deadline, and ten seconds more.
  stop_grace_period: 40s
  healthcheck: { test: [CMD, tidegate, status], interval: 5s, start_period: 30s }

services:
  gateway-1:
    <<: *gateway
    hostname: gateway-1
    ports: [127.0.0.1:8080:8080, 127.0.0.1:9901:9901]
    volumes: [./gateway:/etc/tidegate:ro, gateway-1:/var/lib/tidegate]
  gateway-2:
    <<: *gateway
    hostname: gateway-2
    ports: [127.0.0.1:8081:8080, 127.0.0.1:9902:9901]
    volumes: [./gateway:/etc/tidegate:ro, gateway-2:/var/lib/tidegate]

  shop:
    <<: *tidegate
    command: [demo, --shop-host, 0.0.0.0, --gateway, "http://gateway-1:8080", --gateway, "http://gateway-2:8080"]
    environment:
      TIDEGATE_DEMO_SECRET: ${TIDEGATE_DEMO_SECRET:?run ./make-secrets first}
    depends_on:
      gateway-1: { condition: service_healthy }
      gateway-2: { condition: service_healthy }

  redis:
    <<: *locked
    image: redis:7.4-alpine
    user: redis
    # Redis takes its arguments out of the list of processes as it starts.
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?run ./make-secrets first}"]
    volumes: [redis:/data]

  nats:
    <<: *locked
    image: nats:2.11-alpine
    command: [nats-server, -c, /etc/nats/nats.conf]
    environment:
      NATS_TOKEN: ${NATS_TOKEN:?run ./make-secrets first}
    volumes: [./nats.conf:/etc/nats/nats.conf:ro, nats:/data]

  jaeger:
    <<: *locked
    image: jaegertracing/all-in-one:1.75.0
    command: [--memory.max-traces=20000, --collector.otlp.http.host-port=0.0.0.0:4318]
    ports: [127.0.0.1:16686:16686]

  prometheus:
    <<: *locked
    image: prom/prometheus:v3.5.0
    ports: [127.0.0.1:9090:9090]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    <<: *locked
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./make-secrets first}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?run ./make-secrets first}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tidegate.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: [127.0.0.1:3000:3000]
    tmpfs: [/tmp]
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/tidegate.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/tidegate.yaml:ro
      - ../grafana/tidegate.json:/etc/grafana/dashboards/tidegate.json:ro
      - grafana:/var/lib/grafana

volumes: { gateway-1: {}, gateway-2: {}, redis: {}, nats: {}, prometheus: {}, grafana: {} }
