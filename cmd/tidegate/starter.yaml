# Tidegate's settings. `tidegate check` finds mistakes, and `tidegate run` applies edits as they are saved.
# For completion in an editor, save `tidegate schema` as tidegate.schema.json and remove one # from the next line.
## yaml-language-server: $schema=tidegate.schema.json

listen: 127.0.0.1:8080            # :8080 takes traffic from other machines too
# trusted_proxies: [10.0.0.0/8]   # behind a load balancer, whose X-Forwarded-For is then believed

limits:
  per-ip:
    key: ip
    rate: 50/s
    burst: 100

upstreams:
  app:
    endpoints: [http://127.0.0.1:3000]
    shed: adaptive                # refuses what the service cannot take, without tuning
    breaker:                      # gives it a rest while it is failing
      failure_ratio: 50%
      min_requests: 20
      window: 10s
      open_for: 5s

routes:
  all:
    match: { prefix: / }
    upstream: app
    limits: [per-ip]
    # auth: api_key               # `tidegate key new NAME` makes a key
