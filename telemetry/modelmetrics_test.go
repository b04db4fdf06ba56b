package telemetry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry/events"
)

type modelRig struct {
	t       *testing.T
	now     time.Time
	node    status.Node
	names   *modelNames
	metrics *metrics
}

func newModelRig(t *testing.T) *modelRig {
	r := &modelRig{t: t, now: time.Unix(1e9, 0), names: newModelNames()}
	r.metrics = newMetrics(func() status.Node { return r.node }, r.names)
	return r
}

// call returns the name that the model is counted under. With a 200 it uses a token of input.
func (r *modelRig) call(consumer, model string, code int) string {
	rec := &record.Record{
		Start: r.now, Route: "chat", Identity: record.Identity{Consumer: consumer, Groups: []string{consumer}}, Attempts: []record.Attempt{{Status: code}},
		LLM: &record.LLM{API: "chat", Model: model, MeteredBy: record.Refunded},
	}
	if code == http.StatusOK {
		rec.LLM.Input, rec.LLM.MeteredBy = 1, record.Reported
	}
	name := r.names.of(rec)
	r.metrics.models.count(rec, events.ModelRowOf(rec, name))
	return name
}

// expect holds the series whose lines have all the parts to a number and a sum.
func (r *modelRig) expect(series int, sum float64, parts ...string) {
	r.t.Helper()
	page := httptest.NewRecorder()
	r.metrics.handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	gotSeries, gotSum := 0, 0.0
	for line := range strings.Lines(page.Body.String()) {
		if line[0] != '#' && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			gotSeries, gotSum = gotSeries+1, gotSum+value
		}
	}
	if page.Code != http.StatusOK || gotSeries != series || gotSum != sum {
		r.t.Errorf("%q: status %d, and %d series that add up to %g; want %d and %g", parts, page.Code, gotSeries, gotSum, series, sum)
	}
}

func TestMadeUpModelsTakeNoPlaceFromRealOnes(t *testing.T) {
	r := newModelRig(t)
	for i := range 3 * maxModelNames {
		r.call(fmt.Sprint(i), fmt.Sprint("made-up-", i), http.StatusNotFound)
	}
	if served, refused := r.call("ann", "Big", http.StatusOK), r.call("ann", "bIG", http.StatusTooManyRequests); served != "big" || refused != "big" {
		t.Errorf("a real model is counted as %s, and when refused as %s", served, refused)
	}
	r.expect(0, 0, "made-up")
	r.expect(len(meterings), 3*maxModelNames, "tidegate_llm_calls_total", `model="(unserved)"`)
	r.expect(2, 1, "tidegate_llm_tokens_total")
	r.expect(0, 0, "tidegate_llm_spend_total")
}

func TestAProviderThatServesAnyNameFillsThePlacesOnlyWhileTheyAreUsed(t *testing.T) {
	r := newModelRig(t)
	r.call("ann", "big", http.StatusOK)
	for i := range 2 * maxModelNames {
		r.call("ann", fmt.Sprint(i), http.StatusOK)
	}
	r.expect(maxModelNames+1, 2*maxModelNames+1, "tidegate_llm_tokens_total", "input")
	r.now = r.now.Add(idleLife - time.Second)
	if kept, late := r.call("ann", "big", http.StatusOK), r.call("ann", "new", http.StatusOK); kept != "big" || late != events.Other {
		t.Errorf("while the places are taken, the names are %s and %s", kept, late)
	}
	r.now = r.now.Add(sweepEvery)
	if late, kept := r.call("ann", "new", http.StatusOK), r.call("ann", "big", http.StatusBadGateway); kept != "big" || late != "new" {
		t.Errorf("once the others are idle, the names are %s and %s", kept, late)
	}
}

func TestEndlessConsumersShareAnOverflowThatKeepsItsModel(t *testing.T) {
	r := newModelRig(t)
	const consumers = maxConsumerPairs + 70
	for i := range consumers {
		r.call(fmt.Sprint("\xff\"\n", i), "big", http.StatusOK)
	}
	r.expect(maxConsumerPairs+1, consumers, "tidegate_llm_tokens_total", `model="big"`, "input")
	r.expect(1, 70, "tidegate_llm_tokens_total", `consumer="(other)"`, "input")
	r.expect(maxGroupPairs+1, consumers, "tidegate_llm_group_tokens_total", "input")
}

func TestTheCallsOfARemovedRouteGoAndItsConsumersTokensStay(t *testing.T) {
	r := newModelRig(t)
	r.call("ann", "big", http.StatusOK)
	r.metrics.retain(func(Series) bool { return false })
	r.call("ann", "big", http.StatusOK)
	r.expect(0, 0, "tidegate_llm_calls_total")
	r.expect(2, 2, "tidegate_llm_tokens_total")
}

func TestWhatAProviderHasNotSaidIsAbsentAndASpentQuotaIsZero(t *testing.T) {
	r := newModelRig(t)
	r.node.Upstreams = []status.Upstream{{Releases: []status.Release{{Accounts: []status.Account{{Label: "a#1", InFlight: 2, Models: []status.AccountModel{
		{Model: "big", Tokens: &status.QuotaWindow{Remaining: new(int64)}, Rest: &status.AccountRest{Cause: "throttled", Until: r.now}},
		{Model: "in-flight", InFlight: 2},
	}}}}}}}
	r.expect(1, 0, "tidegate_llm_account_remaining", `unit="tokens"`)
	r.expect(1, 1, "tidegate_llm_account_resting", "throttled")
	r.expect(4, 1e9+3, "tidegate_llm_account_")
}

func TestTheBreakersOfMadeUpModelsDoNotHideARealOnes(t *testing.T) {
	r, breakers := newModelRig(t), map[string]string{"real": "open"}
	r.call("ann", "real", http.StatusOK)
	for i := range 100 {
		breakers[fmt.Sprint(i)] = "open"
	}
	r.node.Upstreams = []status.Upstream{{Releases: []status.Release{{ModelBreakers: breakers}}}}
	r.expect(maxUnservedBreakers+2, 101, "tidegate_llm_model_breakers")
	r.expect(1, 1, "tidegate_llm_model_breakers", `model="real"`)
}
