# Alerts for Tidegate. docs/monitoring.md has a runbook for each, and alerts_test.yaml their tests.
#
# Nodes are added up by `job`, so give each fleet a job of its own, and scrape at least once a minute.
# A `for` that is longer than the rule's window keeps a short burst from firing while the window slides past it.
#
# A refusal is counted in tidegate_fallbacks_total if a fallback answered for it, and otherwise in
# tidegate_request_reasons_total. The rules on refusals read both, or a fallback would hide the trouble.
groups:
  - name: tidegate-traffic
    rules:
      - alert: TidegateRouteFailing
        # The second half is for a route too quiet for the first: nothing but errors for half an hour.
        expr: |
          (
            sum by (job, route) (increase(tidegate_requests_total{route!="", code=~"5.."}[3m])) >= 10
          ) / sum by (job, route) (increase(tidegate_requests_total[3m])) > 0.05
          or (
            sum by (job, route) (increase(tidegate_requests_total{route!="", code=~"5.."}[30m])) >= 3
            unless sum by (job, route) (increase(tidegate_requests_total{code=~"[123].."}[30m])) > 0
          )
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Route {{ $labels.route }} answers over 5% of its requests with a 5xx.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateroutefailing

      - alert: TidegateRuleRefusing
        expr: |
          (
            sum by (job, route, reason, rule) (
              increase(tidegate_request_reasons_total{reason=~"rate_limited|quota_exhausted|concurrency_limited|missing_key|unauthenticated|forbidden|policy_denied"}[3m])
              or increase(tidegate_fallbacks_total{reason=~"rate_limited|quota_exhausted|concurrency_limited"}[3m])
            ) >= 10
          ) / on (job, route) group_left sum by (job, route) (increase(tidegate_requests_total{route!=""}[3m])) > 0.25
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Rule {{ $labels.rule }} refuses over 25% of route {{ $labels.route }} as {{ $labels.reason }}.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegaterulerefusing

      - alert: TidegateShedding
        expr: |
          (
            sum by (job, upstream) (
              increase(tidegate_request_reasons_total{reason="overloaded", rule!~"protect|llm.memory"}[3m])
              or increase(tidegate_fallbacks_total{reason="overloaded"}[3m])
            ) >= 10
          ) / sum by (job, upstream) (increase(tidegate_requests_total[3m])) > 0.01
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Upstream {{ $labels.upstream }} is overloaded, and over 1% of its requests are shed.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateshedding

      - alert: TidegateBreakerOpen
        # By refusals, not by state: a breaker that gets no requests stays open and harms nobody.
        expr: |
          sum by (job, upstream, rule) (
            (
              increase(tidegate_request_reasons_total{reason="breaker_open"}[3m])
              or increase(tidegate_fallbacks_total{reason="breaker_open"}[3m])
            )
            unless on (job, upstream, release) tidegate_breaker_forced == 1
            unless on (job, route) tidegate_route_breaker_forced == 1
          ) >= 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Breaker {{ $labels.rule }} keeps refusing requests to upstream {{ $labels.upstream }}.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatebreakeropen

      - alert: TidegateInternalError
        # The series is born with the first error, which increase() does not see, so a new one counts too. That is,
        # if the node was scraped before or is new itself: otherwise the error may be weeks old.
        expr: |
          count by (job, instance) (
            increase(tidegate_request_reasons_total{reason="internal_error"}[15m]) > 0
            or (
              tidegate_request_reasons_total{reason="internal_error"}
              unless last_over_time(tidegate_request_reasons_total{reason="internal_error"}[1h] offset 15m)
            ) and on (job, instance) (tidegate_build_info offset 15m or time() - process_start_time_seconds < 900)
          )
        labels: { severity: warning }
        annotations:
          summary: A request on {{ $labels.instance }} ended in a bug of the gateway.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateinternalerror

  - name: tidegate-upstreams
    rules:
      - alert: TidegateUpstreamFailing
        # Attempts also show what retries and fallbacks hide, and gRPC errors, whose HTTP status is 200.
        expr: |
          (
            sum by (job, upstream, release) (increase(tidegate_upstream_attempts_total{outcome="failed"}[3m])) >= 10
          ) / sum by (job, upstream, release) (increase(tidegate_upstream_attempts_total{outcome=~"ok|failed"}[3m])) > 0.05
          or (
            sum by (job, upstream, release) (increase(tidegate_upstream_attempts_total{outcome="failed"}[30m])) >= 3
            unless sum by (job, upstream, release) (increase(tidegate_upstream_attempts_total{outcome="ok"}[30m])) > 0
            unless on (job, upstream, release) tidegate_release_share == 0
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of the attempts at {{ $labels.upstream }}/{{ $labels.release }} fail.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateupstreamfailing

      - alert: TidegateUpstreamDown
        # An average, since an ejected address counts as up from the end of its pause until it fails again.
        # The second half is for a release's only address, which is never ejected.
        expr: |
          count by (job, upstream, release) (
            avg_over_time(tidegate_upstream_addresses{condition="up"}[2m]) < 0.5
            and on (job, instance, upstream, release) tidegate_release_share > 0
          )
          or (
            sum by (job, upstream, release) (
              increase(tidegate_request_reasons_total{reason="upstream_unreachable"}[2m])
              or increase(tidegate_fallbacks_total{reason="upstream_unreachable"}[2m])
            ) >= 10
            unless sum by (job, upstream, release) (increase(tidegate_upstream_attempts_total{outcome="ok"}[2m])) > 0
            unless on (job, upstream, release) tidegate_release_share == 0
          )
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.upstream }}/{{ $labels.release }} has users, and no address that can serve them."
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateupstreamdown

      - alert: TidegateAddressesDown
        expr: |
          count by (job, upstream, release) (
            sum by (job, instance, upstream, release) (avg_over_time(tidegate_upstream_addresses{condition=~"down|ejected"}[2m])) >= 0.5
            and on (job, instance, upstream, release) avg_over_time(tidegate_upstream_addresses{condition="up"}[2m]) >= 0.5
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Some addresses of {{ $labels.upstream }}/{{ $labels.release }} are down or ejected.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateaddressesdown

      - alert: TidegateRolledBack
        # A rollback stands until someone ends it, so this fires for its first hour only. It does not look for the
        # step from 0 to 1, since a rollout can begin and be rolled back between two scrapes.
        expr: |
          max by (job, upstream, release) (tidegate_rollout_phase{phase="rolled_back"}) == 1
          unless (
            max by (job, upstream, release) (tidegate_rollout_phase{phase="rolled_back"} offset 1h) == 1
            unless max by (job, upstream, release) (max_over_time(tidegate_rollout_phase{phase="running"}[1h])) == 1
          )
        labels: { severity: warning }
        annotations:
          summary: The rollout of {{ $labels.upstream }}/{{ $labels.release }} was rolled back.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegaterolledback

      - alert: TidegateProviderKeyUnusable
        # The series is absent between rests, while the key is tried again.
        expr: |
          count by (job, upstream, account, cause) (
            max_over_time(tidegate_llm_account_resting{cause=~"key_refused|exhausted"}[5m])
          )
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: Account {{ $labels.account }} of upstream {{ $labels.upstream }} keeps resting as {{ $labels.cause }}.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateproviderkeyunusable

  - name: tidegate-nodes
    rules:
      - alert: TidegateNodeDown
        # A target is a node if it has served Tidegate's metrics. The job's name only adds those that never have.
        expr: |
          up == 0 and on (job, instance) (last_over_time(tidegate_build_info[1d]) or up{job="tidegate"})
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: Node {{ $labels.instance }} cannot be scraped.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenodedown

      - alert: TidegateNoNodeReady
        # This one also fires when the targets have left service discovery, and `up` with them.
        expr: |
          count by (job) (last_over_time(tidegate_ready[1d])) unless count by (job) (tidegate_ready == 1)
          or absent_over_time(tidegate_ready[1d])
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No node is both scraped and ready.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenonodeready

      - alert: TidegateNodeNotReady
        expr: tidegate_ready == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Node {{ $labels.instance }} runs, and is not ready.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenodenotready

      - alert: TidegateNodeRestarting
        expr: |
          changes(process_start_time_seconds[30m]) >= 3 and on (job, instance) last_over_time(tidegate_build_info[30m])
        labels: { severity: warning }
        annotations:
          summary: Node {{ $labels.instance }} has restarted three times in half an hour.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenoderestarting

      - alert: TidegateNodeOverloaded
        expr: |
          sum by (job, instance, rule) (
            increase(tidegate_request_reasons_total{reason="overloaded", rule=~"protect|llm.memory"}[3m])
            or increase(tidegate_request_reasons_total{reason="too_many_connections"}[3m])
          ) >= 10
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Node {{ $labels.instance }} refuses requests for its own sake, by the rule {{ $labels.rule }}.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenodeoverloaded

      - alert: TidegateLimitTableFull
        expr: increase(tidegate_limit_overflow_total[3m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Node {{ $labels.instance }} has no room for more counters, so new keys share one.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatelimittablefull

      - alert: TidegateConfigRejected
        expr: count by (job) (tidegate_config_rejected == 1)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The saved settings are not the ones that every node serves.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateconfigrejected

      - alert: TidegateCertificateExpiring
        expr: min by (job, name) (tidegate_certificate_expiry_timestamp_seconds) - time() < 14 * 86400 >= 2 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The certificate for {{ $labels.name }} expires within 14 days.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatecertificateexpiring

      - alert: TidegateCertificateExpiring
        expr: min by (job, name) (tidegate_certificate_expiry_timestamp_seconds) - time() < 2 * 86400
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The certificate for {{ $labels.name }} expires within two days, or has expired.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatecertificateexpiring

  - name: tidegate-dependencies
    rules:
      - alert: TidegateRedisDown
        # The least in a window, so that a connection which comes and goes counts as down.
        expr: count by (job) (min_over_time(tidegate_redis_up[2m]) == 0)
        for: 4m
        labels: { severity: warning }
        annotations:
          summary: Some nodes cannot use Redis, and judge global limits alone.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegateredisdown

      - alert: TidegateNATSDown
        expr: count by (job) (min_over_time(tidegate_nats_up[2m]) == 0)
        for: 4m
        labels: { severity: warning }
        annotations:
          summary: Some nodes cannot reach NATS, so changes and rollouts wait.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatenatsdown

      - alert: TidegateStoreFailing
        expr: max_over_time(tidegate_store_problems[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Node {{ $labels.instance }} cannot store or follow something in its data_dir or in JetStream.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatestorefailing

      - alert: TidegateTelemetryDropped
        expr: sum by (job, queue) (increase(tidegate_dropped_total[3m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The queue {{ $labels.queue }} keeps dropping what it cannot deliver.
          runbook_url: https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md#tidegatetelemetrydropped
