# Run with: promtool test rules deploy/prometheus/alerts_test.yaml
#
# A sample stands for a minute. `exp_alerts` is all that may fire, so each series that it leaves out is a case that
# must stay quiet.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: errors are added up over nodes, and only a lasting share fires
    interval: 1m
    input_series:
      # 10% for 20 minutes. Neither node has ten errors in a window by itself, and one restarts.
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="pay", code="200"}', values: 0+27x40 }
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="pay", code="502"}', values: 0+3x20 60x20 }
      - { series: 'tidegate_requests_total{job="edge", instance="b", route="pay", code="200"}', values: 0+27x5 0+27x34 }
      - { series: 'tidegate_requests_total{job="edge", instance="b", route="pay", code="503"}', values: 0+3x5 3+3x14 45x19 }
      # The same route in another fleet is well.
      - { series: 'tidegate_requests_total{job="inner", instance="a", route="pay", code="200"}', values: 0+9000x40 }
      # 1%, beside many 429s.
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="busy", code="200"}', values: 0+1000x40 }
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="busy", code="429"}', values: 0+1000x40 }
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="busy", code="500"}', values: 0+20x40 }
      # Everything fails, for one minute.
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="blip", code="200"}', values: 0+1000x5 5000+1000x34 }
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="blip", code="500"}', values: 0x5 1000x34 }
      # One of two requests a minute.
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="rare", code="200"}', values: 0+1x40 }
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="rare", code="500"}', values: 0+1x40 }
      # Errors from long before the first scrape.
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="old", code="200"}', values: 90000+10x40 }
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="old", code="500"}', values: 50000x40 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TidegateRouteFailing, exp_alerts: [] }
      - eval_time: 11m
        alertname: TidegateRouteFailing
        exp_alerts:
          - exp_labels: { job: edge, route: pay, severity: critical }
            exp_annotations:
              summary: Route pay answers over 5% of its requests with a 5xx.
              runbook_url: &RouteFailing https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateroutefailing
      - eval_time: 19m
        alertname: TidegateRouteFailing
        exp_alerts:
          - exp_labels: { job: edge, route: pay, severity: critical }
            exp_annotations:
              summary: Route pay answers over 5% of its requests with a 5xx.
              runbook_url: *RouteFailing
      - { eval_time: 25m, alertname: TidegateRouteFailing, exp_alerts: [] }

  - name: a quiet route fires if it has nothing but errors, until its first success
    interval: 1m
    input_series:
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="hook", code="200"}', values: 7x40 8x9 }
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="hook", code="502"}', values: _x4 1x4 2x4 3x4 4x4 5x4 6x19 }
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="once", code="502"}', values: _x4 1x45 }
    alert_rule_test:
      - { eval_time: 14m, alertname: TidegateRouteFailing, exp_alerts: [] }
      - eval_time: 35m
        alertname: TidegateRouteFailing
        exp_alerts:
          - exp_labels: { job: edge, route: hook, severity: critical }
            exp_annotations:
              summary: Route hook answers over 5% of its requests with a 5xx.
              runbook_url: *RouteFailing
      - { eval_time: 42m, alertname: TidegateRouteFailing, exp_alerts: [] }

  - name: a rule that refuses a quarter of a route fires, also behind a fallback
    interval: 1m
    input_series:
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="api", code="200"}', values: 0+60x30 }
      - { series: 'tidegate_requests_total{job="edge", instance="b", route="api", code="429"}', values: 0+40x30 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="b", route="api", reason="rate_limited", rule="plan"}', values: 0+40x30 }
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="feed", code="200"}', values: 0+100x30 }
      - { series: 'tidegate_fallbacks_total{job="edge", instance="a", route="feed", reason="quota_exhausted", rule="daily"}', values: 0+50x30 }
      # A limit that holds back one scraper.
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="shop", code="200"}', values: 0+900x30 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", route="shop", reason="rate_limited", rule="per-ip"}', values: 0+100x30 }
      # A stranger tries a quiet route once a minute.
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="staff", code="401"}', values: 0+1x30 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", route="staff", reason="unauthenticated", rule="staff"}', values: 0+1x30 }
      # Shedding has an alert of its own.
      - { series: 'tidegate_requests_total{job="edge", instance="a", route="search", code="503"}', values: 0+100x30 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", route="search", reason="overloaded", rule="search"}', values: 0+100x30 }
    alert_rule_test:
      - { eval_time: 14m, alertname: TidegateRuleRefusing, exp_alerts: [] }
      - eval_time: 20m
        alertname: TidegateRuleRefusing
        exp_alerts:
          - exp_labels: { job: edge, route: api, reason: rate_limited, rule: plan, severity: warning }
            exp_annotations:
              summary: Rule plan refuses over 25% of route api as rate_limited.
              runbook_url: &RuleRefusing https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegaterulerefusing
          - exp_labels: { job: edge, route: feed, reason: quota_exhausted, rule: daily, severity: warning }
            exp_annotations:
              summary: Rule daily refuses over 25% of route feed as quota_exhausted.
              runbook_url: *RuleRefusing

  - name: shedding fires for the upstream's sake, and not for the node's
    interval: 1m
    input_series:
      - { series: 'tidegate_requests_total{job="edge", instance="a", upstream="search", code="200"}', values: 0+1000x20 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", upstream="search", reason="overloaded", rule="search"}', values: 0+100x10 1000x9 }
      - { series: 'tidegate_requests_total{job="edge", instance="a", upstream="feed", code="200"}', values: 0+1000x20 }
      - { series: 'tidegate_fallbacks_total{job="edge", instance="a", upstream="feed", reason="overloaded", rule="feed"}', values: 0+100x10 1000x9 }
      - { series: 'tidegate_requests_total{job="edge", instance="a", upstream="app", code="200"}', values: 0+1000x20 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", upstream="app", reason="overloaded", rule="protect"}', values: 0+100x20 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", upstream="app", reason="overloaded", rule="llm.memory"}', values: 0+100x20 }
      # One in a thousand.
      - { series: 'tidegate_requests_total{job="edge", instance="a", upstream="big", code="200"}', values: 0+20000x20 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", upstream="big", reason="overloaded", rule="big"}', values: 0+20x20 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TidegateShedding, exp_alerts: [] }
      - eval_time: 9m
        alertname: TidegateShedding
        exp_alerts:
          - exp_labels: { job: edge, upstream: search, severity: warning }
            exp_annotations:
              summary: Upstream search is overloaded, and over 1% of its requests are shed.
              runbook_url: &Shedding https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateshedding
          - exp_labels: { job: edge, upstream: feed, severity: warning }
            exp_annotations:
              summary: Upstream feed is overloaded, and over 1% of its requests are shed.
              runbook_url: *Shedding
      - { eval_time: 15m, alertname: TidegateShedding, exp_alerts: [] }

  - name: a breaker fires while it refuses, unless an operator holds it
    interval: 1m
    input_series:
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", route="pay", upstream="pay", release="v1", reason="breaker_open", rule="pay/v1"}', values: 0+50x10 500x9 }
      - { series: 'tidegate_breaker_forced{job="edge", instance="a", upstream="pay", release="v1"}', values: 0x20 }
      # The baseline serves this one's users.
      - { series: 'tidegate_fallbacks_total{job="edge", instance="b", route="cart", upstream="cart", release="v2", reason="breaker_open", rule="cart/v2"}', values: 0+50x10 500x9 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", route="old", upstream="old", release="v1", reason="breaker_open", rule="old/v1"}', values: 0+50x20 }
      - { series: 'tidegate_breaker_forced{job="edge", instance="a", upstream="old", release="v1"}', values: 1x20 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", route="export", upstream="app", release="v1", reason="breaker_open", rule="route:export"}', values: 0+50x20 }
      - { series: 'tidegate_route_breaker_forced{job="edge", instance="a", route="export"}', values: 1x20 }
      # One trip.
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", route="app", upstream="app", release="v1", reason="breaker_open", rule="app/v1"}', values: 3x4 900x15 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TidegateBreakerOpen, exp_alerts: [] }
      - eval_time: 9m
        alertname: TidegateBreakerOpen
        exp_alerts:
          - exp_labels: { job: edge, upstream: pay, rule: pay/v1, severity: warning }
            exp_annotations:
              summary: Breaker pay/v1 keeps refusing requests to upstream pay.
              runbook_url: &BreakerOpen https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatebreakeropen
          - exp_labels: { job: edge, upstream: cart, rule: cart/v2, severity: warning }
            exp_annotations:
              summary: Breaker cart/v2 keeps refusing requests to upstream cart.
              runbook_url: *BreakerOpen
      - { eval_time: 15m, alertname: TidegateBreakerOpen, exp_alerts: [] }

  - name: one internal error fires, and one from before the first scrape does not
    interval: 1m
    input_series:
      # The first on a node, which makes the series.
      - { series: 'tidegate_build_info{job="edge", instance="a"}', values: 1x60 }
      - { series: 'process_start_time_seconds{job="edge", instance="a"}', values: -9000x60 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", reason="internal_error"}', values: _x20 1x40 }
      # The first scrape of a node that has run for long.
      - { series: 'tidegate_build_info{job="edge", instance="b"}', values: _x20 1x40 }
      - { series: 'process_start_time_seconds{job="edge", instance="b"}', values: _x20 -9000x40 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="b", reason="internal_error"}', values: _x20 4x40 }
      # A new node, with an error before its first scrape.
      - { series: 'tidegate_build_info{job="edge", instance="c"}', values: _x20 1x40 }
      - { series: 'process_start_time_seconds{job="edge", instance="c"}', values: _x20 1170x40 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="c", reason="internal_error"}', values: _x20 1x40 }
      # An old error, and later another.
      - { series: 'tidegate_build_info{job="edge", instance="d"}', values: 1x60 }
      - { series: 'process_start_time_seconds{job="edge", instance="d"}', values: -9000x60 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="d", reason="internal_error"}', values: 1x49 2x10 }
    alert_rule_test:
      - { eval_time: 19m, alertname: TidegateInternalError, exp_alerts: [] }
      - eval_time: 21m
        alertname: TidegateInternalError
        exp_alerts:
          - exp_labels: { job: edge, instance: a, severity: warning }
            exp_annotations:
              summary: A request on a ended in a bug of the gateway.
              runbook_url: &InternalError https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateinternalerror
          - exp_labels: { job: edge, instance: c, severity: warning }
            exp_annotations:
              summary: A request on c ended in a bug of the gateway.
              runbook_url: *InternalError
      - { eval_time: 45m, alertname: TidegateInternalError, exp_alerts: [] }
      - eval_time: 51m
        alertname: TidegateInternalError
        exp_alerts:
          - exp_labels: { job: edge, instance: d, severity: warning }
            exp_annotations:
              summary: A request on d ended in a bug of the gateway.
              runbook_url: *InternalError

  - name: failed attempts fire by release
    interval: 1m
    input_series:
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="app", release="v2", outcome="ok"}', values: 0+45x20 }
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="app", release="v2", outcome="failed"}', values: 0+3x10 30x9 }
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="b", upstream="app", release="v2", outcome="failed"}', values: 0+3x10 30x9 }
      # Callers who left are not in the share.
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="app", release="v2", outcome="abandoned"}', values: 0+500x20 }
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="app", release="v1", outcome="ok"}', values: 0+5000x20 }
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="app", release="v1", outcome="failed"}', values: 0+50x20 }
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="rare", release="v1", outcome="ok"}', values: 0+1x20 }
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="rare", release="v1", outcome="failed"}', values: 0+1x20 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TidegateUpstreamFailing, exp_alerts: [] }
      - eval_time: 9m
        alertname: TidegateUpstreamFailing
        exp_alerts:
          - exp_labels: { job: edge, upstream: app, release: v2, severity: warning }
            exp_annotations:
              summary: Over 5% of the attempts at app/v2 fail.
              runbook_url: &UpstreamFailing https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateupstreamfailing
      - { eval_time: 15m, alertname: TidegateUpstreamFailing, exp_alerts: [] }

  - name: a quiet release fires if it only fails, unless its users have been taken away
    interval: 1m
    input_series:
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="hook", release="v1", outcome="ok"}', values: 0x20 }
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="hook", release="v1", outcome="failed"}', values: 0+1x20 }
      - { series: 'tidegate_release_share{job="edge", instance="a", upstream="hook", release="v1"}', values: 1x20 }
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="app", release="v2", outcome="ok"}', values: 0x20 }
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="app", release="v2", outcome="failed"}', values: 1 25x19 }
      - { series: 'tidegate_release_share{job="edge", instance="a", upstream="app", release="v2"}', values: 0.05 0x19 }
    alert_rule_test:
      - { eval_time: 5m, alertname: TidegateUpstreamFailing, exp_alerts: [] }
      - eval_time: 15m
        alertname: TidegateUpstreamFailing
        exp_alerts:
          - exp_labels: { job: edge, upstream: hook, release: v1, severity: warning }
            exp_annotations:
              summary: Over 5% of the attempts at hook/v1 fail.
              runbook_url: *UpstreamFailing

  - name: a release with users and no address fires once for all nodes
    interval: 1m
    input_series:
      - { series: 'tidegate_upstream_addresses{job="edge", instance="a", upstream="app", release="v1", condition="up"}', values: 3x2 0x9 3x7 }
      - { series: 'tidegate_release_share{job="edge", instance="a", upstream="app", release="v1"}', values: 1x20 }
      - { series: 'tidegate_upstream_addresses{job="edge", instance="b", upstream="app", release="v1", condition="up"}', values: 3x2 0x9 3x7 }
      - { series: 'tidegate_release_share{job="edge", instance="b", upstream="app", release="v1"}', values: 1x20 }
      - { series: 'tidegate_upstream_addresses{job="edge", instance="a", upstream="app", release="v2", condition="up"}', values: 0x20 }
      - { series: 'tidegate_release_share{job="edge", instance="a", upstream="app", release="v2"}', values: 0x20 }
      # A restart of two minutes.
      - { series: 'tidegate_upstream_addresses{job="edge", instance="a", upstream="cart", release="v1", condition="up"}', values: 1x6 0 0 1x11 }
      - { series: 'tidegate_release_share{job="edge", instance="a", upstream="cart", release="v1"}', values: 1x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: TidegateUpstreamDown, exp_alerts: [] }
      - eval_time: 10m
        alertname: TidegateUpstreamDown
        exp_alerts:
          - exp_labels: { job: edge, upstream: app, release: v1, severity: critical }
            exp_annotations:
              summary: app/v1 has users, and no address that can serve them.
              runbook_url: &UpstreamDown https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateupstreamdown
      - { eval_time: 15m, alertname: TidegateUpstreamDown, exp_alerts: [] }

  - name: an only address that cannot be reached fires, though it counts as up
    interval: 1m
    input_series:
      - { series: 'tidegate_upstream_addresses{job="edge", instance="a", upstream="app", release="v1", condition="up"}', values: 1x20 }
      - { series: 'tidegate_release_share{job="edge", instance="a", upstream="app", release="v1"}', values: 1x20 }
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="app", release="v1", outcome="ok"}', values: 0+50x2 100x8 150+50x8 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", upstream="app", release="v1", reason="upstream_unreachable"}', values: 1x2 50+50x8 450x8 }
      - { series: 'tidegate_fallbacks_total{job="edge", instance="a", upstream="feed", release="v1", reason="upstream_unreachable"}', values: 1x2 50+50x8 450x8 }
      # Most connections are made.
      - { series: 'tidegate_upstream_attempts_total{job="edge", instance="a", upstream="cart", release="v1", outcome="ok"}', values: 0+900x20 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", upstream="cart", release="v1", reason="upstream_unreachable"}', values: 0+20x20 }
      # Only previews ask for this one.
      - { series: 'tidegate_release_share{job="edge", instance="a", upstream="app", release="v2"}', values: 0x20 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", upstream="app", release="v2", reason="upstream_unreachable"}', values: 0+20x20 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TidegateUpstreamDown, exp_alerts: [] }
      - eval_time: 10m
        alertname: TidegateUpstreamDown
        exp_alerts:
          - exp_labels: { job: edge, upstream: app, release: v1, severity: critical }
            exp_annotations:
              summary: app/v1 has users, and no address that can serve them.
              runbook_url: *UpstreamDown
          - exp_labels: { job: edge, upstream: feed, release: v1, severity: critical }
            exp_annotations:
              summary: feed/v1 has users, and no address that can serve them.
              runbook_url: *UpstreamDown
      - { eval_time: 15m, alertname: TidegateUpstreamDown, exp_alerts: [] }

  - name: some addresses down is a warning, and all of them is not this one
    interval: 1m
    input_series:
      - { series: 'tidegate_upstream_addresses{job="edge", instance="a", upstream="app", release="v1", condition="up"}', values: 2x20 3x9 }
      - { series: 'tidegate_upstream_addresses{job="edge", instance="a", upstream="app", release="v1", condition="ejected"}', values: 1x20 0x9 }
      - { series: 'tidegate_upstream_addresses{job="edge", instance="a", upstream="app", release="v1", condition="down"}', values: 0x30 }
      - { series: 'tidegate_upstream_addresses{job="edge", instance="a", upstream="dead", release="v1", condition="up"}', values: 0x30 }
      - { series: 'tidegate_upstream_addresses{job="edge", instance="a", upstream="dead", release="v1", condition="down"}', values: 2x30 }
    alert_rule_test:
      - { eval_time: 10m, alertname: TidegateAddressesDown, exp_alerts: [] }
      - eval_time: 18m
        alertname: TidegateAddressesDown
        exp_alerts:
          - exp_labels: { job: edge, upstream: app, release: v1, severity: warning }
            exp_annotations:
              summary: Some addresses of app/v1 are down or ejected.
              runbook_url: &AddressesDown https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateaddressesdown
      - { eval_time: 25m, alertname: TidegateAddressesDown, exp_alerts: [] }

  - name: a rollback fires for an hour, and again if a new try is rolled back
    interval: 1m
    input_series:
      - { series: 'tidegate_rollout_phase{job="edge", instance="a", upstream="app", release="v2", phase="running"}', values: 1x4 0x74 1 0x10 }
      - { series: 'tidegate_rollout_phase{job="edge", instance="a", upstream="app", release="v2", phase="rolled_back"}', values: 0x4 1x74 0 1x10 }
      # A node that joins later has the same rollback.
      - { series: 'tidegate_rollout_phase{job="edge", instance="b", upstream="app", release="v2", phase="rolled_back"}', values: _x70 1x9 0 1x10 }
      # Begun and rolled back between two scrapes.
      - { series: 'tidegate_rollout_phase{job="edge", instance="a", upstream="cart", release="v2", phase="rolled_back"}', values: _x5 1x85 }
      - { series: 'tidegate_rollout_phase{job="edge", instance="a", upstream="good", release="v2", phase="running"}', values: 1x4 0x85 }
      - { series: 'tidegate_rollout_phase{job="edge", instance="a", upstream="good", release="v2", phase="rolled_back"}', values: 0x90 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TidegateRolledBack, exp_alerts: [] }
      - eval_time: 6m
        alertname: TidegateRolledBack
        exp_alerts:
          - exp_labels: { job: edge, upstream: app, release: v2, severity: warning }
            exp_annotations:
              summary: The rollout of app/v2 was rolled back.
              runbook_url: &RolledBack https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegaterolledback
          - exp_labels: { job: edge, upstream: cart, release: v2, severity: warning }
            exp_annotations:
              summary: The rollout of cart/v2 was rolled back.
              runbook_url: *RolledBack
      - { eval_time: 75m, alertname: TidegateRolledBack, exp_alerts: [] }
      - eval_time: 82m
        alertname: TidegateRolledBack
        exp_alerts:
          - exp_labels: { job: edge, upstream: app, release: v2, severity: warning }
            exp_annotations:
              summary: The rollout of app/v2 was rolled back.
              runbook_url: *RolledBack

  - name: a key that is refused again and again fires, and a throttled one does not
    interval: 1m
    input_series:
      - { series: 'tidegate_llm_account_resting{job="edge", instance="a", upstream="chat", account="api#1", model="big", cause="key_refused"}', values: 1x8 stale 1x8 stale 1x8 stale }
      - { series: 'tidegate_llm_account_resting{job="edge", instance="b", upstream="chat", account="api#1", model="small", cause="key_refused"}', values: _x22 1x4 stale }
      - { series: 'tidegate_llm_account_resting{job="edge", instance="a", upstream="chat", account="api#2", model="big", cause="throttled"}', values: 1x40 }
      - { series: 'tidegate_llm_account_resting{job="edge", instance="a", upstream="chat", account="api#3", model="big", cause="exhausted"}', values: _x10 1x9 stale }
    alert_rule_test:
      - { eval_time: 15m, alertname: TidegateProviderKeyUnusable, exp_alerts: [] }
      - eval_time: 25m
        alertname: TidegateProviderKeyUnusable
        exp_alerts:
          - exp_labels: { job: edge, upstream: chat, account: api#1, cause: key_refused, severity: warning }
            exp_annotations:
              summary: Account api#1 of upstream chat keeps resting as key_refused.
              runbook_url: &ProviderKeyUnusable https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateproviderkeyunusable
      - { eval_time: 40m, alertname: TidegateProviderKeyUnusable, exp_alerts: [] }

  - name: a node that is down fires under any job's name, and another program does not
    interval: 1m
    input_series:
      - { series: 'up{job="edge", instance="a"}', values: 1x4 0x9 1x5 }
      - { series: 'tidegate_build_info{job="edge", instance="a"}', values: 1x4 stale _x9 1x5 }
      - { series: 'up{job="tidegate", instance="never"}', values: 0x14 1x5 }
      - { series: 'up{job="edge", instance="database"}', values: 0x20 }
      # A restart.
      - { series: 'up{job="edge", instance="b"}', values: 1x8 0 0 1x9 }
      - { series: 'tidegate_build_info{job="edge", instance="b"}', values: 1x8 stale _ 1x9 }
    alert_rule_test:
      - { eval_time: 2m, alertname: TidegateNodeDown, exp_alerts: [] }
      - eval_time: 10m
        alertname: TidegateNodeDown
        exp_alerts:
          - exp_labels: { job: edge, instance: a, severity: warning }
            exp_annotations:
              summary: Node a cannot be scraped.
              runbook_url: &NodeDown https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenodedown
          - exp_labels: { job: tidegate, instance: never, severity: warning }
            exp_annotations:
              summary: Node never cannot be scraped.
              runbook_url: *NodeDown
      - { eval_time: 16m, alertname: TidegateNodeDown, exp_alerts: [] }

  - name: a fleet fires when its last ready node goes
    interval: 1m
    input_series:
      - { series: 'tidegate_ready{job="edge", instance="a"}', values: 1x4 stale }
      - { series: 'tidegate_ready{job="edge", instance="b"}', values: 1x9 0x9 1x5 }
      - { series: 'tidegate_ready{job="inner", instance="a"}', values: 1x25 }
    alert_rule_test:
      - { eval_time: 9m, alertname: TidegateNoNodeReady, exp_alerts: [] }
      - eval_time: 15m
        alertname: TidegateNoNodeReady
        exp_alerts:
          - exp_labels: { job: edge, severity: critical }
            exp_annotations:
              summary: No node is both scraped and ready.
              runbook_url: &NoNodeReady https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenonodeready
      - { eval_time: 21m, alertname: TidegateNoNodeReady, exp_alerts: [] }

  - name: rules that have never seen a node fire
    interval: 1m
    input_series:
      - { series: 'up{job="edge", instance="a"}', values: 0x5 }
    alert_rule_test:
      - { eval_time: 1m, alertname: TidegateNoNodeReady, exp_alerts: [] }
      - eval_time: 3m
        alertname: TidegateNoNodeReady
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No node is both scraped and ready.
              runbook_url: *NoNodeReady

  - name: a node that stays unready fires, and one that drains does not
    interval: 1m
    input_series:
      - { series: 'tidegate_ready{job="edge", instance="a"}', values: 0x14 1x5 }
      - { series: 'tidegate_ready{job="edge", instance="b"}', values: 1x9 0x2 stale }
    alert_rule_test:
      - { eval_time: 9m, alertname: TidegateNodeNotReady, exp_alerts: [] }
      - eval_time: 12m
        alertname: TidegateNodeNotReady
        exp_alerts:
          - exp_labels: { job: edge, instance: a, severity: warning }
            exp_annotations:
              summary: Node a runs, and is not ready.
              runbook_url: &NodeNotReady https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenodenotready
      - { eval_time: 16m, alertname: TidegateNodeNotReady, exp_alerts: [] }

  - name: three restarts fire, and one does not
    interval: 1m
    input_series:
      - { series: 'process_start_time_seconds{job="edge", instance="a"}', values: 0x2 180x2 360x2 540x40 }
      - { series: 'tidegate_build_info{job="edge", instance="a"}', values: 1x50 }
      - { series: 'process_start_time_seconds{job="edge", instance="b"}', values: 0x2 180x47 }
      - { series: 'tidegate_build_info{job="edge", instance="b"}', values: 1x50 }
      - { series: 'process_start_time_seconds{job="edge", instance="database"}', values: 0+60x50 }
    alert_rule_test:
      - { eval_time: 8m, alertname: TidegateNodeRestarting, exp_alerts: [] }
      - eval_time: 10m
        alertname: TidegateNodeRestarting
        exp_alerts:
          - exp_labels: { job: edge, instance: a, severity: warning }
            exp_annotations:
              summary: Node a has restarted three times in half an hour.
              runbook_url: &NodeRestarting https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenoderestarting
      - { eval_time: 45m, alertname: TidegateNodeRestarting, exp_alerts: [] }

  - name: a node fires by the rule that it protects itself with
    interval: 1m
    input_series:
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", route="one", reason="overloaded", rule="protect"}', values: 0+3x10 30x9 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="a", route="two", reason="overloaded", rule="protect"}', values: 0+3x10 30x9 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="b", reason="too_many_connections", rule="connections"}', values: 0+50x10 500x9 }
      - { series: 'tidegate_request_reasons_total{job="edge", instance="c", route="one", reason="overloaded", rule="search"}', values: 0+50x20 }
      # A spike.
      - { series: 'tidegate_request_reasons_total{job="edge", instance="d", route="one", reason="overloaded", rule="protect"}', values: 1x4 5000x15 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TidegateNodeOverloaded, exp_alerts: [] }
      - eval_time: 9m
        alertname: TidegateNodeOverloaded
        exp_alerts:
          - exp_labels: { job: edge, instance: a, rule: protect, severity: critical }
            exp_annotations:
              summary: Node a refuses requests for its own sake, by the rule protect.
              runbook_url: &NodeOverloaded https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenodeoverloaded
          - exp_labels: { job: edge, instance: b, rule: connections, severity: critical }
            exp_annotations:
              summary: Node b refuses requests for its own sake, by the rule connections.
              runbook_url: *NodeOverloaded
      - { eval_time: 15m, alertname: TidegateNodeOverloaded, exp_alerts: [] }

  - name: a full table fires while keys overflow
    interval: 1m
    input_series:
      - { series: 'tidegate_limit_overflow_total{job="edge", instance="a"}', values: 0+9x10 90x9 }
      - { series: 'tidegate_limit_overflow_total{job="edge", instance="b"}', values: 700x20 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TidegateLimitTableFull, exp_alerts: [] }
      - eval_time: 9m
        alertname: TidegateLimitTableFull
        exp_alerts:
          - exp_labels: { job: edge, instance: a, severity: warning }
            exp_annotations:
              summary: Node a has no room for more counters, so new keys share one.
              runbook_url: &LimitTableFull https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatelimittablefull
      - { eval_time: 15m, alertname: TidegateLimitTableFull, exp_alerts: [] }

  - name: settings that stay rejected fire once for the fleet
    interval: 1m
    input_series:
      - { series: 'tidegate_config_rejected{job="edge", instance="a"}', values: 1x9 0x5 }
      - { series: 'tidegate_config_rejected{job="edge", instance="b"}', values: 1x9 0x5 }
      # A slip that is mended.
      - { series: 'tidegate_config_rejected{job="inner", instance="a"}', values: 0x4 1x3 0x6 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TidegateConfigRejected, exp_alerts: [] }
      - eval_time: 8m
        alertname: TidegateConfigRejected
        exp_alerts:
          - exp_labels: { job: edge, severity: warning }
            exp_annotations:
              summary: The saved settings are not the ones that every node serves.
              runbook_url: &ConfigRejected https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateconfigrejected
      - { eval_time: 11m, alertname: TidegateConfigRejected, exp_alerts: [] }

  - name: the copy of a certificate that expires first decides
    interval: 1m
    input_series:
      # In 10 days on one node and 90 on another; in one day, and then renewed; in 15 days.
      - { series: 'tidegate_certificate_expiry_timestamp_seconds{job="edge", instance="a", name="soon.test"}', values: 864000x70 }
      - { series: 'tidegate_certificate_expiry_timestamp_seconds{job="edge", instance="b", name="soon.test"}', values: 7776000x70 }
      - { series: 'tidegate_certificate_expiry_timestamp_seconds{job="edge", instance="a", name="now.test"}', values: 86400x64 7776000x5 }
      - { series: 'tidegate_certificate_expiry_timestamp_seconds{job="edge", instance="a", name="later.test"}', values: 1296000x70 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TidegateCertificateExpiring, exp_alerts: [] }
      - eval_time: 62m
        alertname: TidegateCertificateExpiring
        exp_alerts:
          - exp_labels: { job: edge, name: soon.test, severity: warning }
            exp_annotations:
              summary: The certificate for soon.test expires within 14 days.
              runbook_url: &CertificateExpiring https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatecertificateexpiring
          - exp_labels: { job: edge, name: now.test, severity: critical }
            exp_annotations:
              summary: The certificate for now.test expires within two days, or has expired.
              runbook_url: *CertificateExpiring
      - eval_time: 66m
        alertname: TidegateCertificateExpiring
        exp_alerts:
          - exp_labels: { job: edge, name: soon.test, severity: warning }
            exp_annotations:
              summary: The certificate for soon.test expires within 14 days.
              runbook_url: *CertificateExpiring

  - name: Redis fires when it is down or comes and goes, and not for a failover
    interval: 1m
    input_series:
      - { series: 'tidegate_redis_up{job="edge", instance="a"}', values: 1 0x9 1x9 }
      - { series: 'tidegate_redis_up{job="edge", instance="b"}', values: 1x20 }
      - { series: 'tidegate_redis_up{job="flapping", instance="a"}', values: 1 0 1 0 1 0 1 0 1 0 1x10 }
      - { series: 'tidegate_redis_up{job="failover", instance="a"}', values: 1x5 0 1x13 }
    alert_rule_test:
      - { eval_time: 3m, alertname: TidegateRedisDown, exp_alerts: [] }
      - eval_time: 8m
        alertname: TidegateRedisDown
        exp_alerts:
          - exp_labels: { job: edge, severity: warning }
            exp_annotations:
              summary: Some nodes cannot use Redis, and judge global limits alone.
              runbook_url: &RedisDown https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateredisdown
          - exp_labels: { job: flapping, severity: warning }
            exp_annotations:
              summary: Some nodes cannot use Redis, and judge global limits alone.
              runbook_url: *RedisDown
      - { eval_time: 15m, alertname: TidegateRedisDown, exp_alerts: [] }

  - name: NATS fires when it is down or comes and goes, and not for a failover
    interval: 1m
    input_series:
      - { series: 'tidegate_nats_up{job="edge", instance="a"}', values: 1 0x9 1x9 }
      - { series: 'tidegate_nats_up{job="edge", instance="b"}', values: 1x20 }
      - { series: 'tidegate_nats_up{job="flapping", instance="a"}', values: 1 0 1 0 1 0 1 0 1 0 1x10 }
      - { series: 'tidegate_nats_up{job="failover", instance="a"}', values: 1x5 0 1x13 }
    alert_rule_test:
      - { eval_time: 3m, alertname: TidegateNATSDown, exp_alerts: [] }
      - eval_time: 8m
        alertname: TidegateNATSDown
        exp_alerts:
          - exp_labels: { job: edge, severity: warning }
            exp_annotations:
              summary: Some nodes cannot reach NATS, so changes and rollouts wait.
              runbook_url: &NATSDown https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenatsdown
          - exp_labels: { job: flapping, severity: warning }
            exp_annotations:
              summary: Some nodes cannot reach NATS, so changes and rollouts wait.
              runbook_url: *NATSDown
      - { eval_time: 15m, alertname: TidegateNATSDown, exp_alerts: [] }

  - name: a store that keeps failing fires
    interval: 1m
    input_series:
      - { series: 'tidegate_store_problems{job="edge", instance="a"}', values: 1x4 2x4 0x10 }
      - { series: 'tidegate_store_problems{job="edge", instance="b"}', values: 0x5 1 0x13 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TidegateStoreFailing, exp_alerts: [] }
      - eval_time: 8m
        alertname: TidegateStoreFailing
        exp_alerts:
          - exp_labels: { job: edge, instance: a, severity: warning }
            exp_annotations:
              summary: Node a cannot store or follow something in its data_dir or in JetStream.
              runbook_url: &StoreFailing https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatestorefailing
      - { eval_time: 15m, alertname: TidegateStoreFailing, exp_alerts: [] }

  - name: a queue that keeps dropping fires
    interval: 1m
    input_series:
      - { series: 'tidegate_dropped_total{job="edge", instance="a", queue="spans"}', values: 0+40x15 600x9 }
      - { series: 'tidegate_dropped_total{job="edge", instance="b", queue="spans"}', values: 0+40x15 600x9 }
      - { series: 'tidegate_dropped_total{job="edge", instance="a", queue="access_log"}', values: 0x5 9000x19 }
      - { series: 'tidegate_dropped_total{job="edge", instance="a", queue="events"}', values: 300x25 }
    alert_rule_test:
      - { eval_time: 9m, alertname: TidegateTelemetryDropped, exp_alerts: [] }
      - eval_time: 13m
        alertname: TidegateTelemetryDropped
        exp_alerts:
          - exp_labels: { job: edge, queue: spans, severity: warning }
            exp_annotations:
              summary: The queue spans keeps dropping what it cannot deliver.
              runbook_url: &TelemetryDropped https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatetelemetrydropped
      - { eval_time: 20m, alertname: TidegateTelemetryDropped, exp_alerts: [] }
