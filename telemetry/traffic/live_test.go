package traffic

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/broker/brokertest"
)

func TestALateOrEarlySummaryCountsLiveInTheNearestOpenSecond(t *testing.T) {
	t.Parallel()
	live := NewLive(brokertest.Start(t).Link("a"), func() time.Time { return at(10) })
	w := &watcher{next: at(10).Unix(), seconds: map[int64]*divider{}}
	if err := live.join(w); err != nil {
		t.Fatal(err)
	}
	defer live.leave(w)
	live.Add("a", summaryAt(10, "orders", 1))
	live.Add("late", summaryAt(2, "orders", 2))
	live.Add("a", summaryAt(11, "orders", 4))
	live.Add("early", summaryAt(3600, "orders", 8))
	var points []Point
	for range 5 {
		second := live.take(w)
		points = append(points, Point{Time: second.Time, Figures: second.Total})
	}
	expectEqual(t, "the seconds", bySecond(points), map[int]int64{10: 3, 11: 4, 12: 0, 13: 8, 14: 0})
}
