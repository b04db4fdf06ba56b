package traffic

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/broker/brokertest"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/telemetry/events"
)

// past is a whole minute, recent enough for NATS's own clock. The archives' clocks stand at three minutes after it.
var past = time.Now().UTC().Truncate(time.Minute).Add(-5 * time.Minute)

func at(second int) time.Time { return past.Add(time.Duration(second) * time.Second) }

func archiveOn(server *brokertest.Server, node string) *Archive {
	return NewArchive(server.Link(node), func() time.Time { return at(180) })
}

func summaryAt(second int, route string, requests int64) events.Summary {
	return events.Summary{Second: at(second), Rows: []*events.Row{{Route: route, Requests: requests}}}
}

func historyOf(t *testing.T, a *Archive, step, last time.Duration) History {
	t.Helper()
	history, err := a.History(t.Context(), Query{View: View{Top: 10}, Step: step, Last: last, Series: 1})
	if err != nil {
		t.Fatal(err)
	}
	return history
}

// bySecond returns the requests of each point by its seconds after past.
func bySecond(points []Point) map[int]int64 {
	requests := map[int]int64{}
	for _, p := range points {
		requests[int(p.Time.Sub(past).Seconds())] += p.Requests
	}
	return requests
}

func TestMinutesAddUpTheSecondsOfAllNodesOnce(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	a, killed := archiveOn(server, "a"), archiveOn(server, "killed")
	a.Add(summaryAt(0, "orders", 1))
	a.Add(summaryAt(59, "orders", 2))
	a.Add(summaryAt(60, "search", 4))
	a.Tick(at(120))
	a.Add(summaryAt(121, "orders", 8))
	killed.Add(summaryAt(59, "orders", 16))
	a.Close(t.Context())
	killed.Close(t.Context())

	minutes := historyOf(t, a, time.Minute, time.Hour)
	expectEqual(t, "minutes", bySecond(minutes.Points), map[int]int64{0: 19, 60: 4, 120: 8})
	expectEqual(t, "the busiest route's minutes", bySecond(minutes.Groups[0].Points), map[int]int64{0: 19, 120: 8})
	expectEqual(t, "the other route's points", len(minutes.Groups[1].Points), 0)
	expectEqual(t, "nodes", minutes.Nodes, 2)
	expectEqual(t, "kept_since is set", minutes.KeptSince.After(past), true)
	expectEqual(t, "seconds", bySecond(historyOf(t, a, time.Second, time.Hour).Points), map[int]int64{0: 1, 59: 18, 60: 4, 121: 8})
	expectEqual(t, "the last two minutes' seconds", bySecond(historyOf(t, a, time.Second, 2*time.Minute).Points), map[int]int64{60: 4, 121: 8})

	seconds, err := a.link.JetStream.Stream(t.Context(), "test_traffic_seconds")
	if err != nil || seconds.Purge(t.Context()) != nil {
		t.Fatal("the seconds were not purged: ", err)
	}
	expectEqual(t, "minutes once the seconds are gone", bySecond(historyOf(t, a, time.Minute, time.Hour).Points), map[int]int64{0: 3, 60: 4})
}

func TestASecondThatComesTwiceCountsTwiceAndACopyOrDamageNotAtAll(t *testing.T) {
	t.Parallel()
	a := archiveOn(brokertest.Start(t), "a")
	a.Add(summaryAt(5, "orders", 1))
	a.Add(summaryAt(5, "orders", 1)) // as after the clock is set back
	a.Close(t.Context())
	stored, err := a.seconds.Last(t.Context(), a.seconds.subject)
	if err != nil {
		t.Fatal(err)
	}
	extras := damagedMessages(at(5).Unix())
	extras["a copy"] = stored.Data
	for name, message := range extras {
		if _, err := a.seconds.Put(t.Context(), a.seconds.subject, message); err != nil {
			t.Fatal(name, err)
		}
	}
	for _, step := range []time.Duration{time.Second, time.Minute} {
		history := historyOf(t, a, step, time.Hour)
		expectEqual(t, fmt.Sprint("requests by the ", step), []int64{history.Total.Requests, history.Groups[0].Points[0].Requests}, []int64{2, 2})
	}
}

func TestAMinuteKeepsRefusalsErrorsAndRulesApart(t *testing.T) {
	refused := map[record.Reason]int64{"rate_limited": 2}
	second := sliceOf("a", events.Summary{Rows: []*events.Row{
		{Route: "orders", Upstream: "shop", Release: "v1", Requests: 5, Errors: 1, Refused: refused, Rules: []events.RuleCount{{Gate: "limit", Rule: "per-ip", Passed: 3, Refused: refused}}},
		{Route: "orders", Upstream: "shop", Release: "v2", Requests: 1},
	}})
	m := minute{places: map[[3]string]int{}}
	m.add(second)
	m.add(second)
	v1 := Figures{Requests: 10, Passed: 6, Errors: 2, Refused: map[record.Reason]int64{"rate_limited": 4}}
	for view, want := range map[View][]Group{
		{By: "release", Top: 1}:                 {{Label: Label{Name: "v1", Upstream: "shop"}, Figures: v1}},
		{By: "upstream", Release: "v1", Top: 9}: {{Label: Label{Name: "shop"}, Figures: v1}},
		{By: "rule", Top: 9}:                    {{Label: Label{Name: "per-ip", Gate: "limit"}, Figures: Figures{Requests: 10, Passed: 6, Refused: v1.Refused}}},
		{By: "route", Route: "search", Top: 9}:  {},
	} {
		divider := view.divider()
		divider.add(m.slice)
		expectEqual(t, fmt.Sprintf("%+v", view), divider.breakdown().Groups, want)
	}
}

func TestALongOutageKeepsTheLatestSecondsAndPrefersMinutes(t *testing.T) {
	seconds, minutes := &shelf{step: time.Second, span: secondsSpan}, &shelf{step: time.Minute, span: minutesSpan}
	starts := func(b *backlog) (all []int64) {
		for p, ok := b.pop(); ok; p, ok = b.pop() {
			all = append(all, p.start)
		}
		return all
	}
	long := newBacklog()
	long.add(parcel{shelf: minutes, start: 0})
	for _, start := range []int64{1, 100, 1000} {
		long.add(parcel{shelf: seconds, start: start})
	}
	expectEqual(t, "what a long outage leaves", starts(long), []int64{0, 100, 1000})

	full, half := newBacklog(), make([]byte, maxBacklogBytes/2)
	for start, to := range []*shelf{minutes, seconds, minutes, seconds, minutes} {
		full.add(parcel{shelf: to, start: int64(start), body: half})
	}
	expectEqual(t, "what heavy traffic leaves", starts(full), []int64{2, 4})
	expectEqual(t, "dropped", full.dropped.Load(), uint64(3))
}
