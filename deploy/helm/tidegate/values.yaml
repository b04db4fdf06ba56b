# No image is published: build deploy/Dockerfile, and push it to your registry.
image:
  repository: tidegate
  tag: devel
  digest: ""                      # wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Above 1, this needs redis.url, nats.url and an admin token.
replicaCount: 1

# The settings file, without the sections that the chart writes: listen, admin, drain, data_dir, redis and nats.
# Give it with `--set-file config=tidegate.yaml`. It is text, because Helm would read `on` and `off` as booleans.
config: |
  routes:
    welcome:
      match: { prefix: / }
      reply: { body: "Tidegate is running. Give it your routes with --set-file config=tidegate.yaml.\n" }

# More files beside the settings, by name, such as a consumers_file or the rules of `rls`.
files: {}

# Variables from Secrets, which any setting can name as ${NAME}:
#   REDIS_PASSWORD: { name: redis, key: password }
secrets: {}
# Secrets to mount, each at /etc/tidegate-secrets/NAME/. A renewed certificate needs no restart.
secretFiles: []
# Variables that are no secret, such as OTEL_SERVICE_NAME.
env: {}

# Each also takes a listener's own settings, such as tls, routes and proxy_protocol.
listeners:
  - { name: http, port: 8080, servicePort: 80 }

# Also takes token, tokens, hosts and tls, as in `token: ${ADMIN_TOKEN}`.
admin:
  # Off, the API and the console are reached only by `kubectl port-forward` and `kubectl exec`.
  # On, they are in the Service NAME-internal too, for backends that report conversions or make quota calls.
  expose: false

# As in the settings file, with each password as ${NAME}.
redis: {}
nats: {}

drain:
  # How long a stopping pod goes on accepting, while the cluster and load balancers take it out.
  delaySeconds: 10
  # How long requests then have to finish. The grace period is both, and ten seconds more.
  deadlineSeconds: 30

service:
  type: ClusterIP
  # For LoadBalancer and NodePort. With Cluster, a limit by `ip` would see the nodes' addresses, and not the callers'.
  externalTrafficPolicy: Local
  annotations: {}

disruptionBudget:
  maxUnavailable: 1

# Keeps data_dir for a single pod. A replacement then starts only once the old pod has stopped.
persistence:
  enabled: false
  size: 2Gi
  storageClass: ""

# For the Prometheus Operator. The pods also have the prometheus.io annotations.
podMonitor:
  enabled: false
  labels: {}

resources:
  requests: { cpu: 250m, memory: 256Mi }
  # The node refuses requests as it nears this, rather than be killed.
  limits: { memory: 1Gi }

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
