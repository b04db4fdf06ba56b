// Package monitoring holds the dashboard and the alerts in deploy/ to the metrics that real nodes give a real Prometheus.
//
// Its tests have the build tag `monitoring`, and `make monitoring-test` runs them. That keeps their demo from taking
// the CPU that the other suites' tests of overload count on.
package monitoring
