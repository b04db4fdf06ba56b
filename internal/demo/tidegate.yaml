# The settings of `tidegate demo`: a small shop behind the gateway.
#
# To start from them:  tidegate demo --print-config > tidegate.yaml
# then put your own services under `upstreams` and:  tidegate run -c tidegate.yaml
#
# A saved edit is live within a second, and one with a mistake changes nothing.
# While the demo runs, try moving the weights, raising a rate or removing `shed`.

listen: 127.0.0.1:8080          # this machine alone; leave out the host for every interface
data_dir: ./tidegate-data       # relative paths start at this file's folder
access_log: off                 # or stdout, or a path: a line of JSON for each request

admin:
  # /healthz, /readyz and /metrics are open. /api/v1 needs a token: with no
  # `token` here, one is generated and kept in data_dir as admin-token.
  listen: 127.0.0.1:9901

# A caller over a limit gets 429 `rate_limited`, and Retry-After.
limits:
  per-user:                     # with `burst`: a token bucket
    # Callers can write any header. Unless something ahead of the gateway
    # vouches for this one, count by `ip`.
    key: header:X-User-Id
    rate: 5/s
    burst: 10
  coupons:                      # without `burst`: at most this many in any period
    scope: global               # nodes that share a `redis.url` count together
    key: ip
    rate: 2/m
  # A call to a language model sets aside its prompt and its cap on output, and
  # is then settled to what the provider reports:  tidegate models
  tokens:
    unit: tokens
    key: consumer
    rate: 21000/m
    burst: 2000
  spend:
    unit: money                 # by the prices below
    key: consumer
    quota: 250
    per: day

llm:
  prices:                       # for a million tokens
    tide-mini: { input: 0.15, cached: 0.075, output: 0.6 }
    tide-large: { input: 2.5, output: 10 }
    tide-reasoner: { input: 5, output: 20 }

# Outside a demo, keep only a key's hash here:  tidegate key new
consumers:
  helpdesk: { keys: [demo-key-of-helpdesk], group: support }
  analyst: { keys: [demo-key-of-analyst], group: marketing }
  copywriter: { keys: [demo-key-of-copywriter], group: marketing }

upstreams:
  catalog:
    releases:
      stable:
        endpoints: [http://127.0.0.1:9911]
      v2:                       # the candidate
        endpoints: [http://127.0.0.1:9912]
    # X-Release-Tag on a request asks for a release. On the reply it names the
    # one that served.
    canary:
      baseline: stable
      weights: { stable: 80, v2: 20 }
      sticky: header:X-User-Id  # a user stays on one release; without the header, by cookie

  search:
    endpoints: [http://127.0.0.1:9913]
    # When latency shows a queue, the gateway limits the requests in flight. The
    # excess gets 503 `overloaded`, and the rest stay fast. `shed: adaptive` is
    # enough for one upstream; these two use one database, so they share a pool.
    shed: { pool: database }
  checkout:
    endpoints: [http://127.0.0.1:9915]
    shed: { pool: database }

  payments:
    endpoints: [http://127.0.0.1:9914]
    # While the breaker is open, callers get 503 `breaker_open` and the service
    # gets a rest. These times are short, to suit a demo.
    breaker:
      failure_ratio: 50%
      min_requests: 10
      window: 3s                # default 10s
      open_for: 2s              # default 5s; then one request tests the service

  # A rollout moves the weights by itself. It goes on when the evidence excludes
  # harm, and back when it shows harm:  tidegate rollout status
  reviews:
    releases:
      stable: { endpoints: [http://127.0.0.1:9916] }
      v2: { endpoints: [http://127.0.0.1:9917] }
    canary:
      baseline: stable
      sticky: header:X-User-Id
      rollout: { candidate: v2, steps: [20%, 50%, 100%], hold: 5s }
  basket:
    releases:
      stable: { endpoints: [http://127.0.0.1:9918] }
      v2: { endpoints: [http://127.0.0.1:9919] }
    canary:
      baseline: stable
      sticky: header:X-User-Id
      rollout: { candidate: v2, steps: [20%, 50%, 100%], hold: 5s }
      # The service reads the user's group from X-AB-Group:  tidegate results
      experiments:
        button: { groups: { control: 50, green: 50 } }
      goals:
        - { name: order, when: method == "POST", status: 201, value_header: X-Order-Total }

  # A stand-in for a provider of language models. Calls are spread over its keys
  # by what each has left, and callers never see one. Write real ones as ${NAME}.
  assistant:
    endpoints: [http://127.0.0.1:9920]
    llm: { provider: openai, api_key: [sk-demo-first, sk-demo-second] }

# The most specific route wins, whatever the order.
routes:
  products:
    match: { prefix: /products }  # whole segments: /products/7, not /productsale
    upstream: catalog
    limits: [per-user]          # one name is one set of counters, on any route
  coupon:
    match: { path: /coupon }
    upstream: catalog
    limits: [coupons]
  search:
    match: { prefix: /search }
    upstream: search
    limits: [per-user]
    timeout: 5s                 # until the reply's headers
    priority: low               # shed first
  checkout:
    match: { path: /checkout, methods: [POST] }
    upstream: checkout
    priority: critical          # shed last
  reviews:
    match: { prefix: /reviews }
    upstream: reviews
  basket:
    match: { prefix: /basket }
    upstream: basket
  pay:
    match: { path: /pay, methods: [POST] }
    upstream: payments
    limits: [per-user]
  chat:
    match: { prefix: /v1, model: tide-* }
    upstream: assistant
    auth: api_key
    limits: [tokens, spend]
