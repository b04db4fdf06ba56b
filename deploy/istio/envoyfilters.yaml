# Local and global limits on the requests that reach the pods labelled app=orders.
#
# Tidegate must have the settings of ../envoy/tidegate.yaml, behind a Service named tidegate in the namespace
# tidegate, with a port 8081 named grpc-rls. Istio then makes the cluster that is named below.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: tidegate-filters
spec:
  workloadSelector:
    labels: { app: orders }
  configPatches:
    # Each is put just before the router, so the local limit comes first.
    - applyTo: HTTP_FILTER
      match: &before-the-router
        context: SIDECAR_INBOUND
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: { name: envoy.filters.http.router }
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.local_ratelimit
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
            stat_prefix: local
            token_bucket: { max_tokens: 2000, tokens_per_fill: 1000, fill_interval: 1s }
            # Both of these are 0% if left out.
            filter_enabled:
              runtime_key: local_rate_limit_enabled
              default_value: { numerator: 100, denominator: HUNDRED }
            filter_enforced:
              runtime_key: local_rate_limit_enforced
              default_value: { numerator: 100, denominator: HUNDRED }
    - applyTo: HTTP_FILTER
      match: *before-the-router
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.ratelimit
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
            domain: mesh
            timeout: 0.020s
            # Requests pass while Tidegate cannot be reached. The local limit still holds.
            failure_mode_deny: false
            rate_limited_as_resource_exhausted: true
            enable_x_ratelimit_headers: DRAFT_VERSION_03
            rate_limit_service:
              transport_api_version: V3
              grpc_service:
                envoy_grpc:
                  cluster_name: outbound|8081||tidegate.tidegate.svc.cluster.local
                  # Otherwise it would be the cluster's name, which is no host's.
                  authority: tidegate.tidegate.svc.cluster.local
---
# Without this, the filter has no descriptor to send, and never asks.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: tidegate-descriptors
spec:
  workloadSelector:
    labels: { app: orders }
  configPatches:
    - applyTo: VIRTUAL_HOST
      match:
        context: SIDECAR_INBOUND
      patch:
        operation: MERGE
        value:
          # Each item is one descriptor. It is left out if one of its headers is missing.
          rate_limits:
            # Under mutual TLS the sidecar adds the calling workload's identity to this header, so each gets a counter.
            - actions:
                - request_headers: { header_name: x-forwarded-client-cert, descriptor_key: caller }
            - actions:
                - generic_key: { descriptor_key: tidegate_limit, descriptor_value: plan }
                - request_headers: { header_name: x-consumer, descriptor_key: consumer }
