package rls

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

func TestWindowsFollowOneAnotherFromTheEpoch(t *testing.T) {
	const day = 24 * time.Hour
	for unit, length := range map[string]time.Duration{"Second": time.Second, "MINUTE": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day, "month": 30 * day, "year": 365 * day} {
		m := start(t, usual, "{ key: a, "+limit(1, unit, "name: mine")+" }")
		m.Advance(300 * time.Millisecond)
		left := length - time.Duration(m.Now().UnixNano())%length
		state := m.ask("d", "a=1", 0).GetStatuses()[0]
		if given := state.GetCurrentLimit(); given.GetUnit().String() != strings.ToUpper(unit) || given.GetName() != "mine" || state.GetDurationUntilReset().AsDuration() != left+300*time.Millisecond {
			t.Errorf("%s: %v", unit, state)
		}
		m.Advance(left - time.Millisecond)
		m.expect("a=1", "OVER !0")
		m.Advance(time.Millisecond)
		m.expect("a=1", "OK 0")
	}
}

func TestRefusedHitsAreCounted(t *testing.T) {
	m := start(t, usual, "{ key: a, "+limit(10, "minute")+" }")
	if got := brief(m.ask("d", "a=1|a=2#1|a=3#0|a=4#11|a=5#18446744073709551615", 7)); got != "OVER 3 9 10 !0 !0" {
		t.Error(got)
	}
	m.expect("a=1#4", "OVER !0")
	m.expect("a=1|a=4|a=5", "OVER !0 !0 !0")
}

func TestMatchingNeverGoesBack(t *testing.T) {
	leaf := func(value string, count int) string {
		return fmt.Sprintf("{ key: a, value: '%s', %s }", value, limit(count, "day"))
	}
	m := start(t, usual, strings.Join([]string{
		leaf("x*y*z", 10), leaf("x*", 20), leaf("xyz", 30), leaf("ab*ba", 40), leaf("${A}", 50), leaf("007", 60),
		"{ key: a, value: , descriptors: [{ key: b, " + limit(70, "day") + " }] }",
	}, ","))
	m.expect("a=xyz|a=x/y/z|a=xz|a=XYZ|a=aba|a=abba|a=${A}|a=007|a=7", "OK 29 9 19 - - 39 49 59 -")
	m.expect("a=q,b=1|a=,b=|a=xq,b=1", "OK 69 69 -")
}

func TestValuesCannotCollide(t *testing.T) {
	m := start(t, usual, "{ key: a, descriptors: [{ key: b, "+limit(1, "day")+" }] }")
	m.expect("a=1_b_2,b=3|a=1,b=2_b_3|a_b=c@1/DAY|a=b_c@1/DAY", "OK 0 0 0 0")
}

func TestAnOverrideSkipsTheTree(t *testing.T) {
	m := start(t, usual, "{ key: a, shadow_mode: true, "+limit(9, "day")+" }")
	m.expect("a=1@2/MINUTE", countdown(2, 1)...)
	m.expect("a=1@2/HOUR|a=1|nowhere=1@5/SECOND", "OK 1 8 4")
}

func TestTheServicesShadowChangesOnlyTheOverallCode(t *testing.T) {
	m := start(t, "rls: { rules: rules.yaml, shadow: true }", "{ key: a, "+limit(1, "day")+" }")
	m.expect("a=1", "OK 0", "OK !0")
	if rec := m.records[1]; rec.Status != http.StatusOK || rec.Verdicts[0].Outcome != record.WouldRefuse {
		t.Errorf("%+v", rec)
	}
}

func TestTheMetadataOfWhatPassedIsReturned(t *testing.T) {
	m := start(t, usual, "{ key: a, quota_mode: true, metadata: { to: { name: a, first: 1 } }, "+limit(1, "day")+" }, { key: b, quota_mode: true, metadata: { to: { name: b, second: true } }, "+limit(9, "day")+" }")
	for _, want := range []string{"map[metadata:map[to:map[first:1 name:a second:true]]]", "map[metadata:map[to:map[name:b second:true]]]"} {
		if got := fmt.Sprint(m.ask("d", "a=1|b=1", 0).GetDynamicMetadata().AsMap()); got != want {
			t.Errorf("%s, want %s", got, want)
		}
	}
}

func TestAReloadKeepsTheCounts(t *testing.T) {
	m := start(t, usual, "{ key: a, "+limit(5, "day")+" }")
	m.expect("a=1", "OK 4", "OK 3")
	m.reload(usual, "{ key: b }, { key: a, "+limit(10, "day")+" }")
	m.expect("a=1", "OK 7")
}

func TestARefusalIsRecordedWithoutASecret(t *testing.T) {
	const key = "Zq8x1Lm4Vt7Rb2Nc9Kd3Wf6Hs"
	m := start(t, usual, "{ key: api_key, value: "+key+", descriptors: [{ key: 'the path', value: '/a:b/*', "+limit(0, "day")+" }] }")
	m.expect("api_key="+key+",the path=/a:b/c", "OVER !0")
	rec := m.records[0]
	if rec.Route != "rls/d" || rec.Reason != record.RateLimited || !strings.HasSuffix(rec.Rule, ",the~20path=/a~3Ab/*") || strings.Contains(fmt.Sprint(rec), key) {
		t.Errorf("%+v", rec)
	}
}

const ownLimits = usual + `
consumers: { acme: { tier: gold } }
limits:
  plan: { key: consumer, rate: 2/m, tiers: { gold: { rate: 3/m }, free: unlimited } }
  writes: { key: [ip, "header:X-User"], rate: 4/10s, when: method == "POST", cost: 'int(query("n"))' }
  tokens: { key: group, unit: tokens, quota: 100, per: day }
  places: { concurrency: 1 }
`

func TestADescriptorCanNameALimitOfTheGateways(t *testing.T) {
	m := start(t, ownLimits, "{ key: closed, "+limit(0, "day")+" }")
	m.expect("tidegate_limit=plan,consumer=acme#0", "OK 3")
	m.expect("tidegate_limit=plan,consumer=acme|closed=1", "OVER 3 !0")
	m.expect("tidegate_limit=plan,consumer=acme", countdown(3, 1)...)
	m.expect("tidegate_limit=plan,consumer=other|tidegate_limit=plan,consumer=x,tier=free", "OK 1 4294967295")
	m.expect("tidegate_limit=plna|tidegate_limit=places|tidegate_limit=auth/failures|tidegate_limit=writes,method=GET", "OK - - - -")
	m.expect("tidegate_limit=writes,method=POST,remote_address=192.0.2.1,header:x-user=7,path=/a?n=3", "OK 1", "OVER !1")

	m.Advance(30 * time.Second)
	answer := m.ask("any", "tidegate_limit=plan,consumer=acme", 0)
	if got := fmt.Sprint(brief(answer), answer.GetResponseHeadersToAdd()[0].GetValue(), answer.GetResponseHeadersToAdd()[1].GetValue()); got != "OVER !0rate_limited30" {
		t.Error(got)
	}
	if rec := m.records[len(m.records)-1]; rec.Consumer != "acme" || rec.Rule != "plan" || len(rec.Verdicts) != 1 {
		t.Errorf("%+v", rec)
	}
}

func TestWhatABudgetHasUsedIsChargedWhole(t *testing.T) {
	m := start(t, ownLimits, "")
	m.expect("tidegate_limit=tokens,group=ml#60", "OK 40", "OVER !0")
	m.expect("tidegate_limit=tokens,group=ml#0|tidegate_limit=tokens,group=other#0", "OVER !0 100")
}

func TestABadCallChargesNothing(t *testing.T) {
	m := start(t, usual, "{ key: a, "+limit(5, "day")+" }")
	const good = `{"entries": [{"key": "a", "value": "1"}]}`
	for body, want := range map[string]string{
		`{"descriptors": [` + good + `]}`: "domain must not be empty", `{"domain": "d"}`: "list must not be empty", "": "not a RateLimitRequest", `{"domian": "d"}`: "not a RateLimitRequest",
		`{"domain": "d", "descriptors": [` + good + `, {"limit": {"requestsPerUnit": 1}}]}`: "has no unit",
		`{"domain": "d", "descriptors": [` + strings.Repeat(good+",", 256) + good + `]}`:    "up to 256",
		strings.Repeat(" ", maxCall+1): "body_too_large",
	} {
		if reply := m.post(body); reply.Code/100 != 4 || !strings.Contains(reply.Body.String(), want) {
			t.Errorf("%.80s: %d %s", body, reply.Code, reply.Body)
		}
	}
	m.expect("a=1", "OK 4")
}

func TestEachMistakeInARuleFileIsNamedWithItsPlace(t *testing.T) {
	within := func(descriptors string) string { return "domain: d\ndescriptors: [" + descriptors + "]" }
	for rules, want := range map[string]string{
		"descriptors: []": "domain", "domain: ''": "is empty", "": "empty",
		within("{ key: a, ratelimit: {} }"): `unknown key "ratelimit"`, within("{ value: a }"): "key", within("{ key: '' }"): "is empty",
		within("{ key: a, value: b }, { key: a, value: b }"):                              "same key and value",
		within("{ key: a, rate_limit: { requests_per_unit: 1 } }"):                        "unit",
		within("{ key: a, " + limit(1, "fortnight") + " }"):                               "is not one of",
		within("{ key: a, " + limit(-1, "day") + " }"):                                    "out of range",
		within("{ key: a, rate_limit: { unlimited: true, unit: day } }"):                  "cannot be used with",
		within("{ key: a, " + limit(1, "day", "name: n, replaces: [{ name: n }]") + " }"): "cannot replace itself",
		within("{ key: a, " + limit(1, "day", "replaces: [{ name: '' }]") + " }"):         "is empty",
		within("{ key: a, value: b, share_threshold: true }"):                             "needs a *",
		within("{ key: a, metadata: [1], " + limit(1, "day") + " }"):                      "entries",
		within("{ key: tidegate_limit }"):                                                 "own limits",
	} {
		if _, err := prepare(usual, rules); err == nil || !strings.HasPrefix(err.Error(), "rules.yaml") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", rules, err, want)
		}
	}
	if _, err := prepare("rls: { rules: [rules.yaml, more.yaml] }", "domain: d"); err == nil || !strings.Contains(err.Error(), "merge_domains") {
		t.Errorf("one domain twice: %v", err)
	}
	saved := "\ufeff---\r\ndomain: d\r\ndescriptors:\r\n- key: a\r\n  value:\r\n  detailed_metric: yes\r\n  rate_limit:\r\n  descriptors:\r\n"
	if _, err := prepare("rls: { rules: [rules.yaml, more.yaml], merge_domains: true }", saved); err != nil {
		t.Error(err)
	}
}
