package limits

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

func load(text string) (Rules, error) {
	var settings map[string]Settings
	report := check.NewReport("")
	at := yamldoc.Decode([]byte(text), &settings, report, yamldoc.Options{})
	var rules Rules
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		rules = append(rules, NewRule(name, settings[name], at.Key(name)))
		rules[len(rules)-1].Activity = new(Activity)
	}
	return rules, report.Err()
}

// route is a gate with its clock.
type route struct {
	*Gate
	*testkit.Clock
	t *testing.T
}

func newRoute(t *testing.T, limits string) route {
	t.Helper()
	rules, err := load(limits)
	if err != nil {
		t.Fatal(err)
	}
	local, clock := newTable(DefaultMaxKeys)
	return route{&Gate{Counting: &Counting{Local: local, Global: NewTable(DefaultMaxKeys, clock.Now), Now: clock.Now}, Rules: rules.InOrder()}, clock, t}
}

// from returns a request. Besides headers, it takes "ip: …", "consumer: …", "tier: …", "release: …" and "method: …".
func from(lines ...string) *gate.Request {
	req := testkit.Request(lines...)
	header, rec := req.HTTP.Header, req.Record
	rec.Consumer, rec.Tier, rec.Release, rec.Start = header.Get("Consumer"), header.Get("Tier"), header.Get("Release"), new(testkit.Clock).Now()
	if ip := header.Get("Ip"); ip != "" {
		rec.Client = netip.MustParseAddr(ip)
	}
	if method := header.Get("Method"); method != "" {
		req.HTTP.Method = method
	}
	return req
}

func (r route) send(req *gate.Request) *gate.Refusal {
	hold, refusal := r.Admit(r.t.Context(), req)
	if hold != nil {
		hold.Done(gate.Result{Sent: true})
	}
	return refusal
}

// expect sends twice as many as should pass, and a few more.
func (r route) expect(want int, lines ...string) {
	r.t.Helper()
	got := 0
	for range 2*want + 3 {
		if r.send(from(lines...)) == nil {
			got++
		}
	}
	if got != want {
		r.t.Errorf("%q: %d passed, want %d", lines, got, want)
	}
}

func (r route) expectUnlimited(lines ...string) {
	r.t.Helper()
	for range 100 {
		if refusal := r.send(from(lines...)); refusal != nil {
			r.t.Fatalf("%q: got %+v", lines, refusal)
		}
	}
}

func TestMistakesInALimitAreNamed(t *testing.T) {
	for limit, want := range map[string]string{
		"{ rate: 1/s, quota: 5, per: day }":                              `"quota" cannot be used with`,
		"{ quota: 5 }":                                                   `"per" is missing`,
		"{ quota: 0, per: day }":                                         "out of range",
		"{ quota: 5, per: day, zone: CET }":                              "is not a time zone",
		"{ quota: 5, per: day, wait: 1s }":                               "has no effect on a limit without `rate`",
		"{ rate: 1/s, zone: UTC }":                                       "has no effect on a limit without `quota`",
		"{ concurrency: 2, burst: 3 }":                                   "has no effect on a limit without `rate`",
		"{ rate: 1/s, exact: true }":                                     "`scope: global`",
		"{ rate: 1/s, enforce: 5% }":                                     "without `key`",
		"{ rate: 1/s, key: ip, enforce: 5%, mode: shadow }":              "cannot be used with",
		"{ rate: 1/s, key: path, ipv6_prefix: 48 }":                      "`ip` in its key",
		"{ rate: 2/s, warm_up: 30s }":                                    "too low for `warm_up`",
		"{ rate: 1/s, wait: 2m }":                                        "too long",
		"{ rate: 1/s, tiers: { gold: { quota: 5 } } }":                   "needs one too",
		"{ rate: 1/s, tiers: { gold: 5/s } }":                            "is not an amount",
		"{ rate: 1/s, tiers: { gold: {} } }":                             `"rate" is missing`,
		"{ rate: 1/s, key: ip, except: { office: unlimited } }":          "has no address",
		"{ rate: 1/s, key: [route, path], except: { a: unlimited } }":    "a value for each",
		"{ rate: 1/s, key: header:X-Api-Key, except: { k: unlimited } }": "write it as id:",
		"{ rate: 1/s, when: method == POST }":                            "put text in quotes",
		"{ rate: 1/s, when: method }":                                    "must give true or false",
		"{ rate: 1/s, when: method == 1 }":                               "mismatched types",
		"{ rate: 1/s, cost: 'header(\"N\")' }":                           "must give a number",
		"{ rate: 1/s, when: '!from(\"office\")' }":                       "has no network",
		`{ rate: 1/s, when: method == "post" }`:                          "in capitals",
		"{ rate: 5/s, cost: 6 }":                                         "more than the 5 that the limit admits",
		"{ rate: 50/s, burst: 5, cost: '5.5' }":                          "more than the 5 that the limit admits",
		"{ rate: 9/s, cost: 9, tiers: { free: { rate: 2/s } } }":         "more than the 2 that tier:free admits",
		"{ rate: 1/s, cost: -1 }":                                        "below zero",
	} {
		if _, err := load("l: " + limit); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want one message with %q", limit, err, want)
		}
	}
}

func TestARequestWithoutTheKeyIsTreatedAsConfigured(t *testing.T) {
	limit := "l: { key: header:X-User, rate: 2/h, on_missing_key: %s }"
	newRoute(t, fmt.Sprintf(limit, "shared")).expect(2)
	newRoute(t, fmt.Sprintf(limit, "skip")).expectUnlimited()
	if refusal := newRoute(t, fmt.Sprintf(limit, "deny")).send(from()); refusal == nil || refusal.Reason != record.MissingKey {
		t.Errorf("deny gave %+v", refusal)
	}
}

func TestTiersAndExceptionsHaveTheirOwnAmounts(t *testing.T) {
	r := newRoute(t, "l: { key: consumer, rate: 2/h, tiers: { gold: { rate: 5/h }, own: unlimited }, except: { vip: { rate: 9/h } } }")
	r.expect(2, "consumer: a")
	r.expect(3, "consumer: a", "tier: gold") // what a has used still counts
	r.expect(2, "consumer: b", "tier: unlisted")
	r.expect(9, "consumer: vip", "tier: gold")
	r.expectUnlimited("consumer: c", "tier: own")

	r = newRoute(t, "l: { key: ip, rate: 2/h, tiers: { gold: { rate: 5/h } } }")
	r.expect(5, "tier: gold")
	r.expect(2)
}

func TestAPathIsExceptedInAnySpelling(t *testing.T) {
	rule := newRoute(t, "l: { key: path, rate: 1/h, except: { /health/: unlimited } }").Rules[0]
	if subject := rule.subject([]string{"/health"}, "", netip.Addr{}); rule.variant(subject.Variant) != nil {
		t.Errorf("got %+v", subject)
	}
}

func TestAddressesAreKeyedBySubscriberAndExceptedByNetwork(t *testing.T) {
	r := newRoute(t, `l: { key: ip, rate: 2/h, except: { 10.0.0.0/8: unlimited, 10.1.2.3: { rate: 4/h }, "2001:db8:9::1": { rate: 3/h } } }`)
	r.expectUnlimited("ip: 10.9.9.9")
	r.expect(4, "ip: 10.1.2.3")
	r.expect(3, "ip: 2001:db8:9::77")
	r.expect(2, "ip: 2001:db8:0:1::1")
	r.expect(0, "ip: 2001:db8:0:1::2")
	r.expect(2, "ip: 2001:db8:0:2::1")

	r = newRoute(t, "l: { key: ip, rate: 2/h, ipv6_prefix: 48 }")
	r.expect(2, "ip: 2001:db8:0:1::1")
	r.expect(0, "ip: 2001:db8:0:2::1")
}

func TestALimitAppliesWhenItsConditionHoldsOrFails(t *testing.T) {
	for when, c := range map[string]struct{ holds, not []string }{
		`method == "POST"`:                  {[]string{"method: post"}, nil},
		`release == "v2" && tier != "gold"`: {[]string{"release: v2"}, []string{"release: v2", "tier: gold"}},
		`header("x-kind") in ["a", "b"]`:    {[]string{"X-Kind: b"}, []string{"X-Kind: c"}},
		`!from("10.0.0.0/8")`:               {nil, []string{"ip: 10.0.0.1"}},
		`int(header("N")) > 5`:              {[]string{"N: junk"}, []string{"N: 1"}},
	} {
		r := newRoute(t, "l: { rate: 2/h, when: '"+when+"' }")
		r.expectUnlimited(c.not...)
		r.expect(2, c.holds...)
	}
}

func TestACostNeverEarnsQuota(t *testing.T) {
	const limit = `l: { quota: 10, per: day, cost: 'float(header("N"))' }`
	for cost, want := range map[string]int{"3": 3, "4.1": 2, "10": 1, "-5": 10, "NaN": 10, "junk": 10, "-Inf": 10} {
		newRoute(t, limit).expect(want, "N: "+cost)
	}
	r := newRoute(t, limit)
	r.expectUnlimited("N: 0")
	for _, cost := range []string{"11", "1e300", "Inf"} {
		if refusal := r.send(from("N: " + cost)); refusal == nil || refusal.Reason != record.CostTooHigh || refusal.RetryAfter != 0 {
			t.Errorf("a cost of %s got %+v", cost, refusal)
		}
	}
	r.expect(10, "N: 1")
}

func TestABlockedUserNeverDrainsASharedLimit(t *testing.T) {
	for _, scopes := range [][2]string{{"local", "local"}, {"local", "global"}, {"global", "local"}, {"global", "global"}} {
		r := newRoute(t, fmt.Sprintf("all: { rate: 10/h, scope: %s }\nuser: { key: consumer, rate: 2/h, scope: %s }", scopes[0], scopes[1]))
		for range 10 {
			r.send(from("consumer: a"))
		}
		for _, user := range []string{"b", "c", "d", "e"} {
			r.expect(2, "consumer: "+user)
		}
		r.expect(0, "consumer: f")
	}
}

func TestPlacesAreFreedAlwaysAndChargesOnlyIfNothingWasSent(t *testing.T) {
	r := newRoute(t, "once: { concurrency: 1 }\nrate: { rate: 2/h }")
	for i, sent := range []bool{false, false, false, true, true} {
		hold, refusal := r.Admit(t.Context(), from())
		if second := r.send(from()); refusal != nil || i < 4 && second.Reason != record.ConcurrencyLimited {
			t.Fatalf("request %d got %+v, and one beside it %+v", i, refusal, second)
		}
		hold.Done(gate.Result{Sent: sent})
	}
	r.expect(0)
}

func TestARefusalHasTheLongestWaitAndWaitingThatLongWorks(t *testing.T) {
	r := newRoute(t, "a: { rate: 1/s }\nb: { quota: 1, per: day, scope: global }\nc: { rate: 1/m, burst: 1 }")
	r.send(from())
	refusal := r.send(from())
	if refusal.Rule != "b" || refusal.Reason != record.QuotaExhausted {
		t.Fatalf("got %+v", refusal)
	}
	r.Advance(refusal.RetryAfter - time.Microsecond)
	r.expect(0)
	r.Advance(time.Microsecond)
	r.expect(1)
}

func TestAWaitPacesRequestsAndRefundsACallerWhoLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoute(t, "l: { rate: 10/s, wait: 350ms }")
		r.Local, r.Counting.Now = NewTable(DefaultMaxKeys, time.Now), time.Now
		start, results := time.Now(), make(chan string, 10)
		send := func(ctx context.Context) {
			go func() {
				reason := record.Reason("passed")
				if _, refusal := r.Admit(ctx, from()); refusal != nil {
					reason = refusal.Reason
				}
				results <- fmt.Sprint(reason, " ", time.Since(start))
			}()
			synctest.Wait()
		}
		leaving, leave := context.WithCancel(t.Context())
		for _, ctx := range []context.Context{t.Context(), t.Context(), t.Context(), leaving, t.Context()} {
			send(ctx)
		}
		leave()
		synctest.Wait()
		send(t.Context())
		for _, want := range []string{"passed 0s", "rate_limited 0s", "client_left 0s", "passed 100ms", "passed 200ms", "passed 300ms"} {
			if got := <-results; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func TestTheQueueOfALimitIsBounded(t *testing.T) {
	r := newRoute(t, "l: { rate: 10/s, wait: 1m }")
	r.Rules[0].Activity.queued.Store(maxQueued)
	r.expect(1)
}

func TestAShadowRefusesNobodyAndReportsWhereItDisagrees(t *testing.T) {
	r := newRoute(t, "now: { key: consumer, rate: 4/h }\nnext: { key: consumer, rate: 2/h, mode: shadow, tiers: { gold: { rate: 9/h } } }")
	r.expect(4, "consumer: a")
	r.expect(4, "consumer: b", "tier: gold")
	rule := r.Rules[slices.IndexFunc(r.Rules, func(r *Rule) bool { return r.Name == "next" })]
	report := rule.Activity.Report(r.Now(), 10)
	if want := (Counts{Stricter: 2, Agreed: 7, Looser: 7}); report.Counts != want || len(report.Keys) != 1 || report.Keys[0].Label != "a" {
		t.Errorf("got %+v, want %+v for a", report, want)
	}
	if r.Advance(11 * time.Minute); rule.Activity.Report(r.Now(), 10).Counts != (Counts{}) {
		t.Error("old counts are still reported")
	}
}

func TestEnforcingMoreLetsNoKeyOff(t *testing.T) {
	refusedAt := func(share string) map[int]bool {
		r, refused := newRoute(t, "l: { key: consumer, rate: 1/h, enforce: "+share+" }"), map[int]bool{}
		for key := range 1000 {
			if r.send(from("consumer: " + strconv.Itoa(key))); r.send(from("consumer: "+strconv.Itoa(key))) != nil {
				refused[key] = true
			}
		}
		return refused
	}
	few, many := refusedAt("25%"), refusedAt("50%")
	if len(few) < 210 || len(few) > 290 || len(refusedAt("0%")) != 0 || len(refusedAt("100%")) != 1000 {
		t.Errorf("25%% refuses %d of 1000 keys", len(few))
	}
	for key := range few {
		if !many[key] {
			t.Fatalf("key %d was let off", key)
		}
	}
}

func TestTheKeysRefusedMostStandOutOfAFloodAndShowNoSecret(t *testing.T) {
	r := newRoute(t, "l: { key: header:X-Api-Key, rate: 1/h }")
	for i := range 3000 {
		r.send(from("X-Api-Key: hot"))
		r.send(from("X-Api-Key: " + strconv.Itoa(i/2)))
	}
	activity := r.Rules[0].Activity
	top := activity.Report(r.Now(), 1).Keys[0]
	hot, _ := r.Rules[0].parseSubject("hot")
	if byID, _ := r.Rules[0].parseSubject(top.ID); byID != hot || top.Refused != 2999 || top.Label != "" || len(activity.current.keys) > 2*keptKeys {
		t.Errorf("got %+v among %d", top, len(activity.current.keys))
	}
}

func TestAKeyThatATerminalWouldActOnHasNoLabel(t *testing.T) {
	rule := newRoute(t, "l: { key: query:user, rate: 1/h }").Rules[0]
	for value, want := range map[string]string{"zoë": "zoë", "a\x1b[2J": "", "a\nb": "", "a\x9b": ""} {
		if got := rule.label([]string{value}); got != want {
			t.Errorf("%q is shown as %q", value, got)
		}
	}
}

func TestAnOverrideHoldsUntilItExpires(t *testing.T) {
	r := newRoute(t, "l: { key: consumer, quota: 2, per: month }")
	subject := func(name string) Target { s, _ := r.Rules[0].parseSubject(name); return Target{"l", s.Key} }
	until := r.Now().Add(time.Hour)
	r.Overrides.Set(map[Target]Timed{
		subject("a"): {Override{Times: 2}, until}, subject("b"): {Override{Unlimited: true}, until}, {Rule: "l"}: {Override{To: 7}, until},
	})
	r.expect(4, "consumer: a")
	r.expectUnlimited("consumer: b")
	r.expect(7, "consumer: c")
	r.Advance(time.Hour)
	r.expect(0, "consumer: a")
	r.expect(2, "consumer: b")
}

func TestRepliesTellCallersOfTheirLimits(t *testing.T) {
	r := newRoute(t, `
büro: { rate: 50/s, burst: 100 }
plan: { rate: 2/m }
once: { concurrency: 4 }
hidden: { rate: 9/s, headers: false }
next: { rate: 1/s, mode: shadow }`)
	announce := func(header http.Header) http.Header {
		req := from()
		r.send(req)
		Announce(header, req.Record.Verdicts)
		return header
	}
	first := announce(http.Header{})
	r.Advance(20 * time.Second)
	theirs := announce(http.Header{"Ratelimit": {`"own";r=0`}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Limit": {"7"}})
	refused := announce(http.Header{})
	for got, want := range map[string]string{
		first.Get("RateLimit-Policy"): `"once";q=4;qu="concurrent-requests", "b%C3%BCro";q=100;w=2, "plan";q=2;w=60`,
		first.Get("RateLimit"):        `"once";a=3;r=3, "b%C3%BCro";a=99;w=1;r=99;t=1, "plan";a=1;w=60;r=1;t=60`,
		fmt.Sprint(first["X-Ratelimit-Limit"], first["X-Ratelimit-Remaining"], first["X-Ratelimit-Reset"]):       "[2] [1] [60]",
		fmt.Sprint(refused["X-Ratelimit-Limit"], refused["X-Ratelimit-Remaining"], refused["X-Ratelimit-Reset"]): "[2] [0] [40]",
		fmt.Sprint(theirs["X-Ratelimit-Limit"], len(theirs["Ratelimit"])):                                        "[7] 2",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
