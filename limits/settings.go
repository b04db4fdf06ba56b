package limits

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
)

// Settings is one entry under `limits`.
type Settings struct {
	Amount
	Per  Per  `yaml:"per" doc:"The calendar period of a quota. A week starts on Monday."`
	Zone Zone `yaml:"zone" doc:"The time zone of a quota's calendar, such as Europe/Berlin. UTC if left out."`
	Unit Unit `yaml:"unit" doc:"What is counted: requests (default); the tokens or the money of calls to language models; or the messages or the bytes within gRPC calls."`

	Direction Direction `yaml:"direction" doc:"Whose messages or bytes are counted: in, from the caller; out, to the caller; or both together (default)."`

	Scope        Scope         `yaml:"scope" doc:"local (default): each node counts alone. global: nodes count together in Redis."`
	Key          selector.List `yaml:"key" doc:"The selectors whose values each get a counter. Left out, all callers share one."`
	IPv6Prefix   int           `yaml:"ipv6_prefix" doc:"How many bits of an IPv6 address make a key. 64 if left out."`
	OnMissingKey OnMissingKey  `yaml:"on_missing_key" doc:"For a request without the key: shared (default) counts such requests together."`

	Tiers  map[string]Allowance `yaml:"tiers" doc:"Other amounts for the callers of a tier."`
	Except map[string]Allowance `yaml:"except" doc:"Other amounts for single keys, or for networks if the key is ip."`
	When   expression.Condition `yaml:"when" doc:"An expression that says which requests the limit applies to."`
	Cost   Cost                 `yaml:"cost" doc:"An expression for how many a request counts as. Left out: 1, or a call's tokens or price."`

	Wait   units.Duration `yaml:"wait" doc:"How long a request may be queued for a rate. Without burst, requests are evenly spaced."`
	WarmUp units.Duration `yaml:"warm_up" doc:"How much traffic takes a rate from a third, when it is cold, to the whole."`

	Mode    Mode           `yaml:"mode" doc:"enforce (default), or shadow: count and report, and never refuse."`
	Enforce *units.Percent `yaml:"enforce" doc:"The share of keys for which the limit is enforced. It is a shadow for the rest."`
	Headers *bool          `yaml:"headers" doc:"Whether replies have the limit in their RateLimit headers. true if left out."`

	Exact          bool           `yaml:"exact" doc:"Ask Redis for every request, where a large global limit would be leased."`
	OnStoreFailure OnStoreFailure `yaml:"on_store_failure" doc:"While Redis fails: share (default) keeps each node's recent share."`
}

// Amount is how much a limit admits. It has one of a rate, a quota and a concurrency.
type Amount struct {
	Rate        units.Rate   `yaml:"rate" doc:"A count for each period, such as 50/s: a sliding window, or with burst a token bucket."`
	Burst       units.Number `yaml:"burst" doc:"The size of the token bucket."`
	Quota       units.Number `yaml:"quota" doc:"A count for each period of the calendar."`
	Concurrency units.Number `yaml:"concurrency" doc:"How many requests may be in flight at once."`
}

// Allowance is the amount for some of a limit's callers.
type Allowance struct {
	Amount
	unlimited bool
}

// UnmarshalShorthand reads `unlimited`.
func (a *Allowance) UnmarshalShorthand(word string) error {
	if a.unlimited = strings.EqualFold(word, "unlimited"); !a.unlimited {
		return errors.New("is not an amount; write `unlimited`, or one like { rate: 100/s } or { quota: 5000 }")
	}
	return nil
}

// Unit is a limit's `unit`.
type Unit string

// Choices lists the units.
func (Unit) Choices() []string {
	return []string{"requests", string(record.InTokens), string(record.InMoney), string(record.InMessages), string(record.InBytes)}
}

func (u Unit) counted() record.Unit {
	if u == "requests" {
		return record.Requests
	}
	return record.Unit(u)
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

// Mode says whether a limit refuses.
type Mode string

// Shadow is the mode of a limit that only reports.
const Shadow Mode = "shadow"

// Choices lists the modes.
func (Mode) Choices() []string { return []string{"enforce", string(Shadow)} }

// OnStoreFailure says what a global limit does while Redis fails. Left out, each node keeps its share.
type OnStoreFailure string

// The other choices.
const (
	Allow OnStoreFailure = "allow"
	Deny  OnStoreFailure = "deny"
)

// Choices lists the ways to do without Redis.
func (OnStoreFailure) Choices() []string { return []string{"share", string(Allow), string(Deny)} }

const (
	maxWait         = time.Minute
	minIPv6Prefix   = 32
	usualIPv6Prefix = 64
)

var amountKeys = []string{"rate", "quota", "concurrency"}

// kindKey returns the key that gives the amount at a place, or "" after reporting that there is none.
func kindKey(at *check.Field) (given string) {
	for _, key := range amountKeys {
		if at.Key(key).Present() && given != "" {
			at.Key(key).KeyErrorf("%q cannot be used with `%s`; give each its own limit, and list both on the route", key, given)
		} else if at.Key(key).Present() {
			given = key
		}
	}
	if given == "" {
		at.Require("rate", "50/s")
	}
	return given
}

// CheckCount reports a number that is given, and out of range or a fraction of what has none.
func CheckCount(count units.Number, unit record.Unit, at *check.Field) {
	switch scale := unit.Scale(); {
	case !at.Present() || !at.Known():
	case scale == 1 && float64(count) != math.Floor(float64(count)):
		at.Errorf("%s is not a whole number", at.Word())
	case math.Round(float64(count)*scale) < 1 || float64(count)*scale > units.MaxCount:
		at.Errorf("%s is out of range: a %s is from %s to %s", at.Word(), at.Name(), unit.Text(1), unit.Text(units.MaxCount))
	}
}

// onlyWith reports those of the keys that are given, unless they can have an effect.
func onlyWith(at *check.Field, effective bool, what string, keys ...string) {
	for _, key := range keys {
		if field := at.Key(key); field.Present() && field.Known() && !effective {
			field.KeyErrorf("%q has no effect on a limit without %s", key, what)
		}
	}
}

func (a Amount) check(at *check.Field, kind string, unit record.Unit) {
	onlyWith(at, kind == "rate" || kind == "", "`rate`", "burst")
	CheckCount(a.Burst, unit, at.Key("burst"))
	CheckCount(a.Quota, unit, at.Key("quota"))
	CheckCount(a.Concurrency, unit, at.Key("concurrency"))
	if field := at.Key("rate"); a.Rate.Count*unit.Scale() > units.MaxCount {
		field.Errorf("%s is out of range: a rate is up to %s for each period", field.Word(), unit.Text(units.MaxCount))
	}
}

// check returns the key that gives the limit's amount.
func (s *Settings) check(at *check.Field) string {
	kind := kindKey(at)
	s.Amount.check(at, kind, s.Unit.counted())
	if kind == "quota" {
		at.Require("per", "month")
	}
	onlyWith(at, at.Key("quota").Present() || kind == "", "`quota`", "per", "zone")
	onlyWith(at, kind == "rate" || kind == "", "`rate`", "wait", "warm_up")
	onlyWith(at, s.Scope == Global || !at.Key("scope").Known(), "`scope: global`", "exact", "on_store_failure")
	onlyWith(at, at.Key("key").Present(), "`key`", "except", "enforce")
	onlyWith(at, s.Key.Has(selector.IP) || !at.Key("key").Known(), "`ip` in its key", "ipv6_prefix")
	if key := at.Key("key"); key.Present() && len(s.Key) == 0 {
		key.Errorf("is empty; give a selector, or remove the key for one counter that all callers share")
	}
	if missing := at.Key("on_missing_key"); missing.Present() && len(s.Key) == 0 {
		missing.Errorf("%s has no effect on a limit without `key`", missing.Word())
	}
	if field := at.Key("ipv6_prefix"); field.Present() && (s.IPv6Prefix < minIPv6Prefix || s.IPv6Prefix > 128) {
		field.Errorf("%s is out of range: a prefix is from %d to 128 bits", field.Word(), minIPv6Prefix)
	}
	if field := at.Key("wait"); time.Duration(s.Wait) > maxWait {
		field.Errorf("%s is too long; a request can be queued for up to a minute", field.Word())
	}
	if field := at.Key("warm_up"); s.WarmUp > 0 && time.Duration(s.WarmUp) < 2*time.Second {
		field.Errorf("%s is too short; a limit warms once a second, so give 2s or more", field.Word())
	}
	if field := at.Key("cost"); s.Unit.counted() == record.Requests && at.Key("unit").Known() && s.Cost.Reads("output_tokens", "cached_tokens", "spend") {
		field.Errorf("needs `unit: tokens` or `unit: money`, since it reads what only the reply can tell")
	}
	s.checkStreams(at, kind)
	if s.Mode == Shadow && s.Enforce != nil {
		at.Key("enforce").KeyErrorf(`"enforce" cannot be used with ` + "`mode: shadow`; keep one of them")
	}
	return kind
}

func (s *Settings) checkStreams(at *check.Field, kind string) {
	if !at.Key("unit").Known() {
		return
	}
	const units = "`unit: messages` or `unit: bytes`"
	within := s.Unit.counted() == record.InMessages || s.Unit.counted() == record.InBytes
	onlyWith(at, within, units, "direction")
	if s.Key.Has(selector.Stream) && !within {
		at.Key("key").Errorf("has `stream`, which needs " + units)
	}
	if field := at.Key("cost"); within && field.Present() {
		field.KeyErrorf(`"cost" cannot be used with `+"`unit: %s`, since messages are not read", s.Unit)
	}
	if within && kind == "concurrency" {
		at.Key("unit").Errorf("%s needs a `rate` or a `quota`; `concurrency` without a unit limits open streams", at.Key("unit").Word())
	}
}

// policy returns that of an amount of the limit.
func (s *Settings) policy(a Amount, at *check.Field) (p Policy) {
	unit := s.Unit.counted()
	counted := func(amount units.Number) int64 { return int64(math.Round(float64(amount) * unit.Scale())) }
	switch a.Rate.Count *= unit.Scale(); {
	case a.Quota > 0:
		return Policy{Kind: Quota, Unit: unit, Capacity: counted(a.Quota), Calendar: NewCalendar(s.Per, s.Zone)}
	case a.Rate.Count == 0:
		return Policy{Kind: Concurrency, Unit: unit, Capacity: counted(a.Concurrency)}
	case a.Burst > 0:
		p = NewBucket(a.Rate, counted(a.Burst))
	case s.Wait > 0:
		p = NewBucket(a.Rate, 1)
		p.Paced = true
	default:
		p = NewWindow(a.Rate)
	}
	p.Unit, p.Wait, p.WarmUp = unit, time.Duration(s.Wait).Microseconds(), time.Duration(s.WarmUp).Microseconds()
	if rate := at.Key("rate"); p.WarmUp > 0 && p.Refill()*float64(second) < coldFactor-slack {
		rate.Errorf("%s is too low for `warm_up`, which starts at a third of it; it needs 3/s or more", rate.Word())
	}
	return p
}
