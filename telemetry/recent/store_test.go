package recent

import (
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

func passed(n int) *record.Record {
	return &record.Record{
		RequestID: fmt.Sprintf("%036d", n), Client: netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}),
		Method: "GET", Host: "api.example.com", Path: fmt.Sprint("/orders/", n), Route: "orders", Ending: record.Ending{Status: 200},
		Verdicts: []record.Verdict{{Gate: record.LocalLimit, Rule: "per-ip", Outcome: record.Passed}}, Attempts: []record.Attempt{{Status: 200}},
	}
}

func refused(n int, rule string) *record.Record {
	rec := passed(n)
	rec.Ending, rec.Attempts = record.Ending{Status: 429, Reason: record.RateLimited, Rule: rule}, nil
	return rec
}

func count(s *Store, filter Filter) int { return s.Find("node", Query{Filter: filter}).Omitted }

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestTheHeapStaysWithinTheBound(t *testing.T) {
	// A server's strings are parts of longer ones: the method and the path of the request's whole line.
	partOfMore := func(text string) string { return (text + strings.Repeat("?", 1024))[:len(text)] }
	for name, change := range map[string]func(n int, rec *record.Record){
		"usual records": func(int, *record.Record) {},
		"long paths":    func(_ int, rec *record.Record) { rec.Path = strings.Repeat("p", 1025) },
		"a line each":   func(n int, rec *record.Record) { rec.Rule = rules[n%len(rules)] },
		"many groups":   func(n int, rec *record.Record) { rec.Groups = strings.Fields(strings.Repeat(fmt.Sprint(n, " "), 30)) },
		"long queries": func(_ int, rec *record.Record) {
			rec.Path, rec.TraceState, rec.Consumer = partOfMore(rec.Path), partOfMore("a=b"), partOfMore("acme")
			rec.Attempts = append(rec.Attempts, record.Attempt{Path: partOfMore("/")})
		},
	} {
		before, s := liveHeap(), NewStore()
		for n := 0; min(s.ordinary.dropped, s.troubled.dropped) < 500; n++ {
			rec := refused(n, "per-ip")
			if n%5 == 0 {
				rec = passed(n)
			}
			change(n, rec)
			s.Add(rec)
		}
		used, bound := liveHeap()-before, ordinaryBytes+troubledBytes
		t.Logf("%s: %.1f MiB for %d that passed and %d others", name, float64(used)/(1<<20), count(s, Filter{Status: "200"}), count(s, Filter{Status: "429"}))
		if used > bound || used < bound/2 {
			t.Errorf("%s: the store holds %d bytes, want up to %d and no less than half", name, used, bound)
		}
	}
}

var rules = func() (names []string) {
	for n := range 5000 {
		names = append(names, fmt.Sprint("rule-", n))
	}
	return names
}()

func TestFloodsLeaveRareRefusalsAndErrorsInPlace(t *testing.T) {
	s := NewStore()
	failure, rare := passed(1), refused(2, "rare")
	failure.Status = 500
	s.Add(passed(0))
	s.Add(failure)
	s.Add(rare)
	const last = 60_000
	for n := 3; n < last; n += 2 {
		s.Add(passed(n))
		s.Add(refused(n+1, "per-ip"))
	}
	for n, want := range map[int]int{0: 0, 1: 1, 2: 1, 3: 0, 4: 0, last - 1: 1, last: 1} {
		if got := count(s, Filter{RequestID: passed(n).RequestID}); got != want {
			t.Errorf("request %d: %d records, want %d", n, got, want)
		}
	}
}

func TestOneCallersFloodLeavesMostOthersRefusals(t *testing.T) {
	s := NewStore()
	const others = 1000
	for n := range others {
		s.Add(refused(n, "per-ip"))
	}
	for range 40_000 {
		s.Add(refused(1<<20, "per-ip"))
	}
	if left := count(s, Filter{Client: "10.0.0.0/16"}); left < others*8/10 {
		t.Errorf("%d of %d other callers' refusals are left", left, others)
	}
}

func TestACursorGivesEachRecordOnceAndInOrder(t *testing.T) {
	s, start := NewStore(), time.Unix(1000, 0)
	add := func(recs ...*record.Record) {
		for _, rec := range recs {
			rec.Start, start = start, start.Add(time.Second)
			s.Add(rec)
		}
	}
	expect := func(query Query, want string) Page {
		t.Helper()
		page, paths := s.Find("node", query), ""
		for _, rec := range page.Records {
			paths += strings.TrimPrefix(rec.Path, "/orders/") + " "
		}
		if got := fmt.Sprint(paths, "omitted ", page.Omitted); got != want {
			t.Errorf("%+v: %q, want %q", query, got, want)
		}
		return page
	}
	add(passed(1), refused(2, "a"), passed(3))
	after := map[string]uint64{"node": expect(Query{Limit: 2}, "2 3 omitted 1").Cursor}
	expect(Query{Limit: 9, After: after}, "omitted 0")
	add(refused(4, "b"), passed(5), refused(6, "a"))
	expect(Query{Limit: 9, After: after}, "4 5 6 omitted 0")
	expect(Query{Limit: 9, After: map[string]uint64{"other": 1}, Since: time.Unix(1004, 0)}, "5 6 omitted 0")
}

func TestEachFilterChoosesByItsField(t *testing.T) {
	s, rec := NewStore(), refused(1, "per-ip")
	rec.Upstream, rec.Release, rec.Consumer = "shop", "gray", "acme"
	rec.Verdicts = append(rec.Verdicts, record.Verdict{Rule: "daily", Outcome: record.Refused}, record.Verdict{Rule: "roomy", Outcome: record.Passed})
	s.Add(rec)
	for chooses, passesOver := range map[Filter]Filter{
		{Route: "orders"}: {Route: "order"}, {Upstream: "shop"}: {Upstream: "app"}, {Release: "gray"}: {Release: "stable"},
		{Consumer: "acme"}: {Consumer: "qa"}, {Client: "10.0.0.1"}: {Client: "10.0.0.2"}, {Client: "10.0.0.0/8"}: {Client: "::/0"},
		{Method: "get"}: {Method: "PUT"}, {Path: "/ord"}: {Path: "ord"}, {Status: "429"}: {Status: "428"}, {Status: "4XX"}: {Status: "2xx"},
		{Reason: "rate_limited"}: {Reason: "no_route"}, {Rule: "daily"}: {Rule: "roomy"}, {Outcome: "refused"}: {Outcome: "failed"},
		{Rule: "per-ip", Route: "orders"}: {Rule: "per-ip", Route: "other"},
	} {
		if chooses.Check() != nil || count(s, chooses) != 1 || count(s, passesOver) != 0 {
			t.Errorf("%+v finds %d and %+v finds %d, want 1 and 0", chooses, count(s, chooses), passesOver, count(s, passesOver))
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	s, rec := NewStore(), passed(1)
	for b.Loop() {
		s.Add(rec)
	}
}
