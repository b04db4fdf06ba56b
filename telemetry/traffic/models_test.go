package traffic

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/broker/brokertest"
	"github.com/tidegate/tidegate/telemetry/events"
)

// oneCall spends a tenth for each token, and has its first after as many milliseconds.
func oneCall(consumer, model string, tokens int64, groups ...string) *events.ModelRow {
	return &events.ModelRow{
		Consumer: consumer, Groups: groups, Model: model, ModelCounts: events.ModelCounts{Calls: 1, Output: tokens, Spend: float64(tokens) / 10},
		FirstToken: map[int]int64{events.LatencyBins.Index(float64(tokens)): 1},
	}
}

func listed(list ModelShares) (text string) {
	for _, s := range list.Shares {
		text += fmt.Sprintf("%s=%d ", s.Name, s.Output)
	}
	return text + fmt.Sprint("+", list.Omitted)
}

func TestUsageAddsUpAllNodesByModelConsumerAndGroup(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	a, killed := archiveOn(server, "a"), archiveOn(server, "killed")
	calls := func(second int, rows ...*events.ModelRow) events.Summary {
		return events.Summary{Second: at(second), Models: rows}
	}
	a.Add(calls(0, oneCall("ann", "big", 1, "ml", "ops")))
	a.Add(calls(59, oneCall("ann", "big", 2, "ml", "ops"), oneCall("bob", "small", 4, "ml")))
	a.Add(calls(121, oneCall("", "small", 8)))
	killed.Add(calls(59, oneCall("bob", "big", 16, "ml")))
	a.Close(t.Context())
	killed.Close(t.Context())

	for _, step := range []time.Duration{time.Second, time.Minute} {
		for view, want := range map[ModelView][3]string{
			{Top: 9}:                                {"big=19 small=12 +0", "bob=20 =8 ann=3 +0", "ml=23 =8 ops=3 +0"},
			{Top: 1}:                                {"big=19 +1", "bob=20 +2", "ml=23 +2"},
			{Top: 9, Group: "ops"}:                  {"big=3 +0", "ann=3 +0", "ml=3 ops=3 +0"},
			{Top: 9, Consumer: "bob", Model: "BIG"}: {"big=16 +0", "bob=16 +0", "ml=16 +0"},
		} {
			usage, err := a.ModelUsage(t.Context(), view, step, time.Hour)
			expectEqual(t, fmt.Sprintf("%+v by the %s (%v)", view, step, err), [3]string{listed(usage.Models), listed(usage.Consumers), listed(usage.Groups)}, want)
		}
	}
	usage, _ := a.ModelUsage(t.Context(), ModelView{}, time.Minute, time.Hour)
	expectEqual(t, "the total", usage.Total.ModelCounts, events.ModelCounts{Calls: 5, Output: 31, Spend: 3.1})
	expectEqual(t, "the median to a first token", math.Round(usage.Total.FirstToken.P50), 4.0)
	expectEqual(t, "the minutes", []int64{int64(len(usage.Points)), usage.Points[0].Output, usage.Points[1].Output}, []int64{2, 23, 8})
	usage, _ = a.ModelUsage(t.Context(), ModelView{}, time.Second, time.Minute)
	expectEqual(t, "the last minute's tokens", usage.Total.Output, int64(8))
}

func TestModelsAreStoredWholeAndPassedOverByWhoeverDoesNotWantThem(t *testing.T) {
	whole := slice{Node: "a", Start: 60, Rows: []row{{Route: "chat", Counts: counts{Requests: 1}}}}
	for range 200 {
		call := oneCall(fmt.Sprint(rand.Uint64()), "big", 1+rand.Int64N(1000), "ml")
		call.FirstToken[-3], call.Refused, call.Errors, call.Estimated, call.Unpriced, call.Input, call.Cached = 1, 2, 3, 4, 5, 6, 7
		whole.Models = append(whole.Models, call)
	}
	var models []*events.ModelRow
	var rows []row
	for _, message := range whole.encode(1000) {
		with, err := decode(message, true)
		without, _ := decode(message, false)
		if err != nil || len(message) > 1000 || without.Models != nil {
			t.Fatalf("a part of %d bytes: %v", len(message), err)
		}
		models, rows = append(models, with.Models...), append(rows, without.Rows...)
	}
	expectEqual(t, "the models", models, whole.Models)
	expectEqual(t, "the rows", rows, whole.Rows)
}

func TestASpendThatIsNoNumberIsDamage(t *testing.T) {
	for _, spend := range []float64{math.NaN(), math.Inf(1), -1} {
		message := slice{Models: []*events.ModelRow{{ModelCounts: events.ModelCounts{Spend: spend}}}}.encode(1 << 20)[0]
		if _, err := decode(message, true); err == nil {
			t.Errorf("%g was read", spend)
		}
	}
}

func TestAQueryTellsApartABoundedNumberOfConsumers(t *testing.T) {
	divider, usage := ModelView{Top: 1}.divider(), ModelUsage{}
	for i := range maxNames + 50 {
		divider.add(slice{Models: []*events.ModelRow{oneCall(fmt.Sprint(i), "big", 1)}})
	}
	divider.fill(&usage)
	expectEqual(t, "the consumers", listed(usage.Consumers), fmt.Sprint("(other)=50 +", maxNames))
}
