package auth

import (
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
)

func allowOf(t *testing.T, text string) *Allow {
	if text == "" {
		return nil
	}
	allow, _, _ := decode[Allow](t, "{"+text+"}")
	return &allow
}

func TestAllowTakesEitherNameAndNeedsEveryOtherCondition(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "consumers: acme": true, "consumers: Acme": false, "consumers: ml": false, "groups: [x, ops]": true, "groups: acme": false,
		"consumers: qa, groups: ml": true, "consumers: acme, groups: x": true, "consumers: qa, groups: x": false,
		"claims: { scope: [write, x] }": true, "claims: { scope: rea }": false, "claims: { scope: read, org.admin: true }": true,
		"claims: { scope: read, missing: x }": false, "claims: { org: admin }": false,
		"networks: 192.0.2.0/24": true, "networks: 10.0.0.0/8": false,
		"groups: ml, networks: 10.0.0.0/8": false, "groups: x, networks: 192.0.2.1": false, "groups: ml, claims: { scope: x }": false,
		"groups: ml, claims: { scope: read }, networks: 192.0.2.1": true,
	} {
		req := testkit.Request()
		req.Record.Identity = record.Identity{Consumer: "acme", Groups: []string{"ml", "ops"}}
		req.Claims = gate.Claims{"scope": "read write", "org": map[string]any{"admin": true}}
		before, after := allowOf(t, text).Gates("r")
		refusal := new(gate.Holds).Admit(t.Context(), slices.Concat(before, after), req)
		if (refusal == nil) != want || refusal != nil && refusal.Reason != record.Forbidden {
			t.Errorf("%s: got %+v", text, refusal)
		}
	}
}

func TestAnAllowImpliesOnlyThoseThatAreNoStricter(t *testing.T) {
	for _, c := range [][2]string{
		{"groups: a", ""}, {"consumers: a", "consumers: [a, b]"}, {"groups: a", "groups: a, consumers: b"},
		{"groups: a, networks: 10.0.0.1", "groups: a"}, {"groups: a, networks: 10.0.0.1", "networks: 10.0.0.1"},
		{"claims: { a: x }", "claims: { a: [x, y] }"}, {"claims: { a: x, b: x }", "claims: { a: x }"},
	} {
		if strict, lax := allowOf(t, c[0]), allowOf(t, c[1]); !strict.Implies(lax) || !strict.Implies(strict) || lax.Implies(strict) {
			t.Errorf("%q should be stricter than %q", c[0], c[1])
		}
	}
}
