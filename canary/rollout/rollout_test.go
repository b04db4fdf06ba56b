package rollout

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/units"
)

// trial is a running rollout from v1 to v2, on one node.
type trial struct {
	*Witness
	plan   *Plan
	state  State
	now    time.Time
	random *rand.Rand
}

func newTrial(settings Settings) *trial {
	settings.Candidate = "v2"
	t := &trial{plan: settings.Plan("app", "v1"), now: time.Unix(1e9, 0), random: rand.New(rand.NewPCG(1, 2))}
	t.Witness, t.state = NewWitness(t.plan.Identity), States{}.Of(t.plan.Identity)
	t.do(Start)
	return t
}

func halves() Settings { return Settings{Steps: []units.Percent{0.5, 1}} }

func (t *trial) do(action Action) {
	t.state, _ = t.state.After(Decision{Time: t.now, Action: action}, t.plan, nil)
	t.Follow(t.state)
}

// user returns a new one of a release.
func (t *trial) user(release string) uint64 {
	for {
		if lot := t.random.Uint64(); GetsCandidate(lot, t.state.Share) == (release == "v2") {
			return lot
		}
	}
}

func (t *trial) record(lot uint64, status int, latency time.Duration) *record.Record {
	rec := &record.Record{Attempts: []record.Attempt{{Status: status, Latency: record.Millis(latency)}}}
	rec.Release, rec.User.Lot, rec.Split = "v1", lot, &record.Split{Rollout: t.Name()}
	if GetsCandidate(lot, t.state.Share) {
		rec.Release = "v2"
	}
	return rec
}

// serve gives each release so many new users, who all fare well.
func (t *trial) serve(users int) {
	for range users {
		t.Add(t.record(t.user("v1"), 200, time.Millisecond))
		t.Add(t.record(t.user("v2"), 200, time.Millisecond))
	}
}

func (t *trial) evidence() *Evidence {
	t.Take()
	return t.Evidence(t.plan, t.state, t.now)
}

func (t *trial) after(d time.Duration) Verdict {
	t.now = t.now.Add(d)
	return t.plan.Judge(t.state, t.evidence(), t.now)
}

func TestItAdvancesOnlyAfterTheHoldAndWithEnoughEvidence(t *testing.T) {
	r := newTrial(halves())
	if v := r.after(0); v.Action != "" || !strings.Contains(v.Why, "no request yet") {
		t.Errorf("with no traffic: %+v", v)
	}
	r.serve(100)
	v := r.after(20 * time.Minute)
	if v.Action != "" || !strings.Contains(v.Why, "it has 100 users and needs about") {
		t.Fatalf("with 100 users: %+v", v)
	}
	// At the same pace, the estimate comes true.
	var took time.Duration
	for ; r.after(time.Minute).Action == ""; took += time.Minute {
		r.serve(5)
	}
	if took < v.Wait*8/10 || took > v.Wait*12/10 {
		t.Errorf("it said %v and took %v", v.Wait, took)
	}

	r = newTrial(halves())
	r.serve(1000)
	if v := r.after(9 * time.Minute); v.Action != "" || v.Wait != time.Minute {
		t.Errorf("within the hold: %+v", v)
	}
	if v := r.after(time.Minute); v.Action != Promote {
		t.Errorf("after the hold: %+v", v)
	}
}

func TestItSaysSoIfWaitingWillNotBringTheUsersThatItNeeds(t *testing.T) {
	r := newTrial(halves())
	r.serve(50)
	r.after(0)
	if v := r.after(time.Hour); v.Action != "" || v.Wait != 0 || !strings.Contains(v.Why, "no new ones are coming") {
		t.Errorf("got %+v", v)
	}
}

func TestOnlyAStepThatLeadsToAnotherHasWiderMargins(t *testing.T) {
	for want, steps := range map[float64][]units.Percent{0.01 / 0.15: {0.05, 0.5, 1}, 0.01: {0.05, 1}} {
		if got := newTrial(Settings{Steps: steps}).evidence().Errors.Margin; math.Abs(got-want) > 1e-9 {
			t.Errorf("%v: the first margin is %g, want %g", steps, got, want)
		}
	}
}

func TestAPauseOrALastStepUnderAllHoldsButStillRollsBack(t *testing.T) {
	paused := newTrial(halves())
	paused.do(Pause)
	for _, r := range []*trial{paused, newTrial(Settings{Steps: []units.Percent{0.5}})} {
		r.serve(1000)
		if v := r.after(time.Hour); v.Action != "" {
			t.Errorf("got %+v", v)
		}
		for range 20 {
			r.Add(r.record(r.user("v2"), 500, 0))
		}
		if v := r.after(0); v.Action != RollBack {
			t.Errorf("after harm: %+v", v)
		}
	}
}

func TestOneCallersFailuresAreNoReasonToRollBackUnlessThereIsNoOther(t *testing.T) {
	for others, want := range map[int]Action{0: RollBack, 100: ""} {
		r := newTrial(halves())
		r.serve(others)
		for noisy, quiet, i := r.user("v2"), r.user("v1"), 0; i < 1000; i++ {
			r.Add(r.record(noisy, 500, 0))
			r.Add(r.record(quiet, 200, 0))
		}
		if v := r.after(time.Hour); v.Action != want {
			t.Errorf("with %d others: %+v", others, v)
		}
	}
}

func TestAnOutageOfBothReleasesRollsNothingBack(t *testing.T) {
	r := newTrial(halves())
	r.serve(1000)
	for range 1000 {
		r.Add(r.record(r.random.Uint64(), 503, 0))
		if v := r.after(0); v.Action != "" {
			t.Fatalf("got %+v", v)
		}
	}
}

func TestARaisedMarginAcceptsHarmWithinItAndNoMore(t *testing.T) {
	for every, want := range map[int]Action{10: Promote, 2: RollBack} {
		settings := halves()
		settings.Margins.Slow = 0.2
		r := newTrial(settings)
		for range 1000 {
			r.serve(every - 1)
			r.Add(r.record(r.user("v2"), 200, time.Second))
		}
		if v := r.after(time.Hour); v.Action != want {
			t.Errorf("one slow reply in %d: %+v", every, v)
		}
	}
}

func TestRepliesThatLagBelowTheP95StillCount(t *testing.T) {
	for usual, want := range map[time.Duration]Action{28 * time.Millisecond: Promote, 40 * time.Millisecond: RollBack} {
		r := newTrial(halves())
		for i := range 2000 {
			pause := time.Duration(i%10/9) * time.Duration(i%1000) * time.Second
			r.Add(r.record(r.user("v1"), 200, 20*time.Millisecond+pause))
			r.Add(r.record(r.user("v2"), 200, usual+pause))
		}
		if v := r.after(time.Hour); v.Action != want || strings.Contains(v.Why, "lagging") != (want == RollBack) {
			t.Errorf("at %v: %+v", usual, v)
		}
	}
}

func TestAReportWithoutLagsIsHeard(t *testing.T) {
	a, b := newTrial(halves()), newTrial(halves())
	a.serve(30)
	report := a.Take()[0]
	report.Lags = nil
	if b.Hear(report); b.evidence().Candidate.Users != 30 {
		t.Errorf("got %+v", b.evidence())
	}
}

func TestWhatARequestCountsAs(t *testing.T) {
	refused := func(reason record.Reason, rule string) func(*record.Record) {
		return func(rec *record.Record) { rec.Attempts, rec.Reason, rec.Rule = nil, reason, rule }
	}
	left := func(after time.Duration) func(*record.Record) {
		return func(rec *record.Record) {
			rec.Reason, rec.Attempts[0] = record.ClientLeft, record.Attempt{Reason: record.ClientLeft, Latency: record.Millis(after)}
		}
	}
	failed, slow, fine := Side{Requests: 1, Errors: 1}, Side{Requests: 1, Slow: 1}, Side{Requests: 1}
	for name, c := range map[string]struct {
		edit func(*record.Record)
		want Side
	}{
		"a 404":                {func(rec *record.Record) { rec.Attempts[0].Status = 404 }, fine},
		"gRPC's UNAVAILABLE":   {func(rec *record.Record) { rec.Attempts[0].GRPCStatus = 14 }, failed},
		"a reply cut short":    {func(rec *record.Record) { rec.Attempts[0].Reason = record.UpstreamBroke }, failed},
		"4 ms more than usual": {func(rec *record.Record) { rec.Attempts[0].Latency *= 5 }, fine},
		"9 ms more than usual": {func(rec *record.Record) { rec.Attempts[0].Latency *= 10 }, slow},
		"9 ms to connect": {func(rec *record.Record) {
			rec.Attempts[0].Latency, rec.Attempts[0].Opening = 10*rec.Attempts[0].Latency, 9*rec.Attempts[0].Latency
		}, fine},
		"shed":                   {refused(record.Overloaded, "app"), failed},
		"its own breaker":        {refused(record.BreakerOpen, "app/v2"), failed},
		"the route's breaker":    {refused(record.BreakerOpen, "route:all"), Side{}},
		"a limit":                {refused(record.RateLimited, "plan"), Side{}},
		"a caller who left soon": {left(time.Millisecond), Side{}},
		"a caller who gave up":   {left(time.Second), Side{Slow: 1}},
		"chosen by tag or rule":  {func(rec *record.Record) { rec.Split = nil }, Side{}},
		"served by a fallback": {func(rec *record.Record) {
			rec.Fallback, rec.Attempts[0].Fallback = &record.Fallback{Reason: record.NoEndpoint, Upstream: "app", Release: "v1"}, true
		}, failed},
	} {
		r := newTrial(halves())
		for range leastReplies {
			r.Add(r.record(r.user("v1"), 200, time.Millisecond))
		}
		rec := r.record(r.user("v2"), 200, time.Millisecond)
		c.edit(rec)
		r.Add(rec)
		if got := r.evidence().Candidate; (Side{Requests: got.Requests, Errors: got.Errors, Slow: got.Slow}) != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestALateEndingCountsInTheNextStepIfItsUserHasNotMoved(t *testing.T) {
	r := newTrial(Settings{Steps: []units.Percent{0.1, 0.9, 1}})
	stayed, moved := r.record(0, 504, time.Minute), r.record(math.MaxUint64/2, 504, time.Minute)
	r.serve(10)
	r.now = r.now.Add(time.Second)
	r.do(Advance)
	r.Add(stayed)
	r.Add(moved)
	if e := r.evidence(); e.Candidate.Requests != 1 || e.Candidate.Errors != 1 || e.Baseline.Requests != 0 {
		t.Errorf("got %+v", e)
	}
}

func TestNodesCountAUserOnceAndAgreeAlsoBeyondTheirBound(t *testing.T) {
	const users = maxUsers + 1000
	a, b := newTrial(halves()), newTrial(halves())
	for i := range users {
		rec := a.record(a.random.Uint64(), 200+300*(i%2), 0)
		if a.Add(rec); i%10 < 2 {
			b.Add(rec)
		}
	}
	fromA, fromB := a.Take(), b.Take()
	for hearer, reports := range map[*trial][]Report{b: fromA, a: fromB} {
		for _, report := range reports {
			var heard Report
			if body, _ := json.Marshal(report); len(body) > 60<<10 || json.Unmarshal(body, &heard) != nil {
				t.Fatalf("a report of %d bytes", len(body))
			}
			hearer.Hear(heard)
		}
	}
	e, other := a.evidence(), b.evidence()
	followed := float64(e.Baseline.Users + e.Candidate.Users)
	if e.Candidate != other.Candidate || e.Followed != 0.5 || math.Abs(followed/users-0.5) > 0.01 ||
		e.Baseline.Requests+e.Candidate.Requests != users*12/10 || math.Abs(e.Errors.Candidate-0.5) > 0.01 {
		t.Errorf("got %+v\nand %+v", e, other)
	}
}

func TestARollbackFromAnOutageYieldsOnlyToALaterStart(t *testing.T) {
	r := newTrial(halves())
	rollback, _ := r.state.After(Decision{Time: r.now.Add(time.Second), Action: Abort}, nil, nil)
	r.now = r.now.Add(time.Minute)
	if r.do(Promote); r.state.Supersedes(rollback) {
		t.Error("a promotion that knew nothing of the abort stands")
	}
	r.do(Abort)
	if r.do(Start); !r.state.Supersedes(rollback) {
		t.Error("an old abort ends a new start")
	}
	if automatic, _ := (States{}).Of(r.plan.Identity).After(Decision{Time: r.now, Action: Start, By: Itself}, r.plan, nil); automatic.Supersedes(rollback) {
		t.Error("an automatic start undoes an abort")
	}
}

func TestAStoredStateOpens(t *testing.T) {
	const stored = `{"upstream":"app","baseline":"v1","candidate":"v2","id":"again","phase":"paused","share":0.25,"started":"2026-12-31T10:00:00Z",` +
		`"since":"2026-12-31T10:10:00Z","history":[{"time":"2026-12-31T10:12:00Z","action":"pause","share":0.25,"by":"admin","why":""}]}`
	var state State
	err := json.Unmarshal([]byte(stored), &state)
	if again, _ := json.Marshal(state); err != nil || string(again) != stored || state.Name() != "app:v1:v2:again" {
		t.Errorf("got %s, %v", again, err)
	}
}
