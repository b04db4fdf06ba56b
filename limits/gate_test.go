package limits

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/testkit"
)

func newGate(rules ...*Rule) *Gate {
	return &Gate{Rules: rules, Store: NewTable(DefaultMaxKeys, new(testkit.Clock).Now)}
}

func TestARequestWithoutTheKeyIsTreatedAsConfigured(t *testing.T) {
	for setting, want := range map[OnMissingKey][2]record.Reason{
		"": {"", record.RateLimited}, "skip": {"", ""}, "deny": {record.MissingKey, record.MissingKey},
	} {
		g := newGate(&Rule{
			Name: "l", Policy: Window(per(1, time.Hour)),
			Settings: Settings{Key: selector.List{{Kind: selector.Header, Name: "X-User"}}, OnMissingKey: setting},
		})
		var got [2]record.Reason
		for i := range got {
			if _, refusal := g.Admit(t.Context(), testkit.Request()); refusal != nil {
				got[i] = refusal.Reason
			}
		}
		if _, refusal := g.Admit(t.Context(), testkit.Request("X-User: a")); got != want || refusal != nil {
			t.Errorf("%q: got %q, want %q; with the key, %v", setting, got, want, refusal)
		}
	}
}

func TestOnlyARequestThatWasNeverSentIsRefunded(t *testing.T) {
	for _, sent := range []bool{false, true} {
		g := newGate(&Rule{Name: "l", Policy: Bucket(per(1, time.Hour), 1)})
		hold, _ := g.Admit(t.Context(), testkit.Request())
		hold.Done(gate.Result{Sent: sent})
		if _, refusal := g.Admit(t.Context(), testkit.Request()); (refusal != nil) != sent {
			t.Errorf("sent is %v, and the next request got %v", sent, refusal)
		}
	}
}

func TestARefusalNamesTheRuleWithTheLongestWait(t *testing.T) {
	g := newGate(&Rule{Name: "short", Policy: Window(per(1, time.Second))}, &Rule{Name: "long", Policy: Window(per(1, time.Hour))})
	g.Admit(t.Context(), testkit.Request())
	req := testkit.Request()
	_, refusal := g.Admit(t.Context(), req)
	if *refusal != (gate.Refusal{Reason: record.RateLimited, Rule: "long", RetryAfter: time.Hour}) || len(req.Record.Verdicts) != 2 {
		t.Errorf("got %+v with %+v", refusal, req.Record.Verdicts)
	}
}
