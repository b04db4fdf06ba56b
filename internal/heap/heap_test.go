package heap

import "testing"

func TestLargeTablesSlowTheHeapsGrowthAndWorkSpeedsItUp(t *testing.T) {
	for _, c := range []struct {
		tables, live int
		busy         bool
		want         int
	}{
		{1, 5, false, 100}, {0, 0, false, 100}, {50, 100, false, 50}, {70, 75, true, 15}, {70, 0, false, 15}, {20, 2000, false, 99},
		{1, 12, true, 400}, {1, 500, true, 100},
	} {
		if got := growthFor(c.tables<<20, c.live<<20, c.busy); got != c.want {
			t.Errorf("%+v gives %d%%", c, got)
		}
	}
}
