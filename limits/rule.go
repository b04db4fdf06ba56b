package limits

import (
	"math"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
)

// Settings is one entry under `limits`.
type Settings struct {
	Scope        Scope         `yaml:"scope"`
	Key          selector.List `yaml:"key"`
	Rate         units.Rate    `yaml:"rate"`
	Burst        int64         `yaml:"burst"`
	OnMissingKey OnMissingKey  `yaml:"on_missing_key"`
}

// Scope says who shares a limit's counters. Left out, each node counts alone.
type Scope string

// Global is the scope of a limit that a fleet counts together.
const Global Scope = "global"

// Choices lists the scopes.
func (Scope) Choices() []string { return []string{"local", string(Global)} }

// OnMissingKey says what becomes of a request that lacks a limit's key. Left out, such requests share one
// counter.
type OnMissingKey string

const (
	skipMissing OnMissingKey = "skip"
	denyMissing OnMissingKey = "deny"
)

// Choices lists the ways to treat a missing key.
func (OnMissingKey) Choices() []string {
	return []string{"shared", string(skipMissing), string(denyMissing)}
}

// Rule is a limit, ready to apply.
type Rule struct {
	Settings
	Name   string
	Policy Policy
}

// NewRule reports what is wrong with the settings and returns their rule.
func NewRule(name string, s Settings, at *check.Field) *Rule {
	if !at.Key("quota").Present() && !at.Key("concurrency").Present() {
		at.Require("rate", "50/s")
	}
	CheckBurst(s.Burst, at.Key("burst"))
	if key := at.Key("key"); key.Present() && len(s.Key) == 0 {
		key.Errorf("is empty; give a selector, or remove the key for one counter that all callers share")
	}
	if missing := at.Key("on_missing_key"); missing.Present() && len(s.Key) == 0 {
		missing.Errorf("%s has no effect on a limit without `key`", missing.Word())
	}
	if s.Burst > 0 {
		return &Rule{Settings: s, Name: name, Policy: Bucket(s.Rate, s.Burst)}
	}
	return &Rule{Settings: s, Name: name, Policy: Window(s.Rate)}
}

// CheckBurst reports a burst that is given and out of range.
func CheckBurst(burst int64, at *check.Field) {
	if at.Present() && (burst < 1 || burst > units.MaxCount) {
		at.Errorf("%s is out of range: a burst is from 1 to %.0f", at.Word(), units.MaxCount)
	}
}

// Bucket returns the policy of a token bucket.
func Bucket(rate units.Rate, burst int64) Policy {
	return Policy{Capacity: burst, Refill: rate.Count / float64(rate.Period.Microseconds())}
}

// Window returns the policy of a sliding window. A fractional count is rounded down, to no less than one, and
// the period scaled to keep the rate: 0.1/s is one request in any ten seconds.
func Window(rate units.Rate) Policy {
	capacity := max(1, math.Floor(rate.Count))
	return Policy{Capacity: int64(capacity), Span: int64(math.Round(float64(rate.Period.Microseconds()) * capacity / rate.Count))}
}

// Claim is one request's call on one counter.
type Claim struct {
	Rule *Rule
	Key  selector.Key
}

// Claim returns the counter that the request is charged to, or false if the rule has none for it.
func (r *Rule) Claim(req *gate.Request) (Claim, bool) {
	key, found := r.Key.Key(r.Name, req)
	if found {
		return Claim{Rule: r, Key: key}, true
	}
	if r.OnMissingKey == skipMissing || r.OnMissingKey == denyMissing {
		return Claim{}, false
	}
	return Claim{Rule: r, Key: selector.NewKey(r.Name)}, true
}

// Rules is the limits of one scope on one route.
type Rules []*Rule

// Claims returns the request's claims, or the refusal of a rule that denies a missing key.
func (rs Rules) Claims(req *gate.Request) ([]Claim, *gate.Refusal) {
	claims := make([]Claim, 0, len(rs))
	for _, rule := range rs {
		claim, ok := rule.Claim(req)
		switch {
		case ok:
			claims = append(claims, claim)
		case rule.OnMissingKey == denyMissing:
			req.Note(rule.verdict(record.Refused))
			return nil, &gate.Refusal{Reason: record.MissingKey, Rule: rule.Name}
		default:
			req.Note(rule.verdict(record.Skipped))
		}
	}
	return claims, nil
}

func (r *Rule) verdict(outcome record.Outcome) record.Verdict {
	kind := record.LocalLimit
	if r.Scope == Global {
		kind = record.GlobalLimit
	}
	return record.Verdict{Gate: kind, Rule: r.Name, Outcome: outcome}
}

// Answer is a store's decision on a request's claims, which are charged all or not at all.
type Answer struct {
	Charged bool
	// At is when they were charged, in microseconds on the store's clock. A refund needs it.
	At int64
	// Standings has an entry for each claim, as it stands after any charge.
	Standings []Standing
	// Alone marks an answer that stands in for Redis's.
	Alone bool
}

// Standing is the state of one counter.
type Standing struct {
	Used int64
	// Wait is how long until the counter has room for a request.
	Wait time.Duration
}

// ifCharged returns what would have been answered to claims that were only looked at.
func (a Answer) ifCharged() Answer {
	if a.Charged = !slices.ContainsFunc(a.Standings, func(s Standing) bool { return s.Wait > 0 }); a.Charged {
		for i := range a.Standings {
			a.Standings[i].Used++
		}
	}
	return a
}

// Conclude notes a verdict for each claim. If they were not charged, it returns the refusal of the rule with
// the longest wait.
func (a Answer) Conclude(claims []Claim, req *gate.Request) *gate.Refusal {
	var refusal *gate.Refusal
	for i, claim := range claims {
		verdict, standing := claim.Rule.verdict(record.Passed), a.Standings[i]
		verdict.Limit, verdict.Used, verdict.Alone = claim.Rule.Policy.Capacity, standing.Used, a.Alone
		if !a.Charged && standing.Wait > 0 {
			verdict.Outcome, verdict.RetryAfter = record.Refused, record.Millis(standing.Wait)
			if refusal == nil || standing.Wait > refusal.RetryAfter {
				refusal = &gate.Refusal{Reason: record.RateLimited, Rule: claim.Rule.Name, RetryAfter: standing.Wait}
			}
		}
		req.Note(verdict)
	}
	return refusal
}
