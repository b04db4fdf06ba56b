package traffic

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/squeeze"
	"github.com/tidegate/tidegate/telemetry/events"
)

func expectEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// Never change this value: it is what a node of format 1 has stored.
const storedInFormat1 = "H4sIAAAAAAAA/wBWAKn/BmVkZ2UtMYCkp9oGBwEGb3JkZXJzBHNob3ACdjIGAQEMcmF0ZV9saW1pdGVkAvMEAwMAAQEFbGltaXQGcGVyLWlwBgABDHJhdGVfbGltaXRlZAKABAADAJjDAZxWAAAA"

func TestWhatFormat1StoredIsStillRead(t *testing.T) {
	want := slice{Node: "edge-1", Start: 1_800_000_000, Serial: 7, Rows: []row{{
		Route: "orders", Upstream: "shop", Release: "v2",
		Counts: counts{Requests: 6, Errors: 1, Refused: map[record.Reason]int64{"rate_limited": 2}, Latency: []int64{3, 0, 1}, FirstBin: 115},
		Rules:  []ruleCounts{{Gate: "limit", Rule: "per-ip", Counts: counts{Requests: 6, Refused: map[record.Reason]int64{"rate_limited": 2}}}},
	}}}
	message, _ := base64.StdEncoding.DecodeString(storedInFormat1)
	got, err := decode(message, true)
	if err != nil {
		t.Fatal(err)
	}
	expectEqual(t, "the slice", got, want)
	expectEqual(t, "what its bins mean, in hundredths of a millisecond", math.Round(got.Rows[0].Counts.quantile(0.5)*100), 1007.0)
}

func TestQuantilesOfMergedSketchesAreWithinOnePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, typical := range []time.Duration{20 * time.Microsecond, 3 * time.Millisecond, 40 * time.Second} {
		var exact []float64
		merged := View{}.divider()
		for _, slowness := range []float64{1, 8, 0.5} {
			var tally events.Tally
			for range 1000 {
				latency := time.Microsecond + time.Duration(float64(typical)*slowness*math.Exp(random.NormFloat64()))
				exact = append(exact, latency.Seconds()*1000)
				tally.Add(&record.Record{Attempts: []record.Attempt{{Status: 200, Latency: record.Millis(latency)}}}, func() time.Time { return time.Unix(1, 0) })
			}
			merged.add(sliceOf("node", tally.Take(0)[0]))
		}
		slices.Sort(exact)
		got := merged.breakdown().Total.Latency
		for percent, value := range map[int]float64{50: got.P50, 90: got.P90, 99: got.P99} {
			if want := exact[len(exact)*percent/100-1]; math.Abs(value/want-1) > 0.01 {
				t.Errorf("around %s, p%d is %g ms, want %g", typical, percent, value, want)
			}
		}
	}
}

func TestALargeSliceIsSplitWithoutLosingARow(t *testing.T) {
	const maxSize = 2000
	whole := slice{Node: "a", Start: 60, Serial: 1}
	for i := range 500 {
		whole.Rows = append(whole.Rows, row{Route: fmt.Sprint(rand.Uint64()), Counts: counts{Requests: int64(i)}})
	}
	var rows []row
	for _, message := range whole.encode(maxSize) {
		part, err := decode(message, true)
		if err != nil || len(message) > maxSize || part.Node != "a" || part.Start != 60 {
			t.Fatalf("a part of %d bytes is from %q at %d: %v", len(message), part.Node, part.Start, err)
		}
		rows = append(rows, part.Rows...)
	}
	expectEqual(t, "the rows", rows, whole.Rows)
}

func damagedMessages(start int64) map[string][]byte {
	with := func(r row) []byte { return slice{Node: "x", Start: start, Rows: []row{r}}.encode(1 << 20)[0] }
	whole := with(row{Counts: counts{Requests: 1}})
	flipped := slices.Clone(whole)
	flipped[len(flipped)/2] ^= 1
	return map[string][]byte{
		"empty": nil, "text": []byte("hello"), "cut short": whole[:len(whole)-4], "a flipped bit": flipped, "packed text": squeeze.Pack([]byte("hello")),
		"a bin too high": with(row{Counts: counts{Requests: 1, FirstBin: highestBin + 1, Latency: []int64{1}}}),
		"a bin too low":  with(row{Rules: []ruleCounts{{Counts: counts{FirstBin: math.MinInt, Latency: []int64{1}}}}}),
	}
}

func TestDamagedMessagesAreRefused(t *testing.T) {
	for name, message := range damagedMessages(0) {
		if _, err := decode(message, true); err == nil {
			t.Errorf("%s: it was read", name)
		}
	}
	message, _ := base64.StdEncoding.DecodeString(storedInFormat1)
	whole, _ := squeeze.Unpack(message)
	for size := range whole {
		if _, err := decode(squeeze.Pack(whole[:size]), true); err == nil {
			t.Errorf("its first %d bytes were read", size)
		}
	}
}

func TestASummaryWithImpossibleBinsKeepsItsCounts(t *testing.T) {
	s := sliceOf("a", events.Summary{Rows: []*events.Row{{Requests: 2, Latency: map[int]int64{math.MinInt: 1, math.MaxInt: 1}}}})
	expectEqual(t, "the counts", s.Rows[0].Counts, counts{Requests: 2})
}
