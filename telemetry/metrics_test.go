package telemetry

import (
	"testing"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
)

func TestFailedAttemptsAreCountedFromZero(t *testing.T) {
	r := newModelRig(t)
	r.metrics.count(&record.Record{})
	r.expect(0, 0, "tidegate_upstream_attempts_total")
	r.metrics.count(&record.Record{Route: "api", Upstream: "app", Attempts: []record.Attempt{{Status: 200}}})
	r.expect(1, 1, "tidegate_upstream_attempts_total", `outcome="ok"`)
	r.expect(1, 0, "tidegate_upstream_attempts_total", `outcome="failed"`)
}

func TestAFallbackDoesNotHideTheRuleThatRefused(t *testing.T) {
	r := newModelRig(t)
	for _, rule := range []string{"plan", "plan", "per-ip"} {
		r.metrics.count(&record.Record{Route: "api", Fallback: &record.Fallback{Reason: record.RateLimited, Rule: rule}})
	}
	r.expect(1, 2, "tidegate_fallbacks_total", `reason="rate_limited"`, `rule="plan"`)
	r.expect(1, 1, "tidegate_fallbacks_total", `reason="rate_limited"`, `rule="per-ip"`)
}

func TestGaugesShowTroubleAndItsEnd(t *testing.T) {
	r := newModelRig(t)
	for trouble, value := range map[bool]float64{true: 1, false: 0} {
		r.node = status.Node{Member: status.Member{Ready: !trouble, Problems: make([]string, 2*int(value))}}
		r.node.RouteBreakers = []status.RouteBreaker{{Route: "api", State: "open", Forced: trouble}}
		r.node.Upstreams = []status.Upstream{{
			Name: "app", Shed: &status.Shed{Shedding: trouble, Limit: 8},
			Releases: []status.Release{{Name: "guarded", Breaker: "open", Forced: trouble}, {Name: "bare"}},
		}}
		r.expect(1, 1-value, "tidegate_ready")
		r.expect(1, 2*value, "tidegate_store_problems")
		r.expect(1, value, "tidegate_shed_active")
		r.expect(1, value, "tidegate_breaker_forced")
		r.expect(1, value, "tidegate_route_breaker_forced")
	}
}
