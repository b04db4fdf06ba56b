package callers

import (
	"strconv"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func request(at time.Time, consumer, route string, ending record.Ending) *record.Record {
	return &record.Record{Start: at, Route: route, Identity: record.Identity{Consumer: consumer}, Ending: ending}
}

func TestRequestsCountForFiveToTenMinutes(t *testing.T) {
	var tally Tally
	later := noon.Add(6 * time.Minute)
	tally.Add(request(noon, "acme", "orders", record.Ending{Status: 429, Reason: record.RateLimited}))
	tally.Add(request(later, "acme", "orders", record.Ending{Status: 500}))
	tally.Add(request(later, "acme", "search", record.Ending{Status: 200}))
	tally.Add(request(later, "", "search", record.Ending{Status: 200}))

	use := tally.Of("acme", later).Uses["acme"]
	if use.Counts != (Counts{3, 1, 1}) || use.Routes["orders"] != (Counts{2, 1, 1}) || !use.LastSeen.Equal(later) {
		t.Errorf("after six minutes: %+v", use)
	}
	if all := tally.Busiest(10, noon.Add(10*time.Minute)); len(all.Uses) != 1 || all.Uses["acme"].Requests != 2 || all.Uses["acme"].Routes != nil || all.Partial {
		t.Errorf("after ten: %+v", all)
	}
	if all := tally.Busiest(10, noon.Add(time.Hour)); len(all.Uses) != 0 {
		t.Errorf("after an hour: %+v", all)
	}
}

func TestWhatIsLeftOutIsOwnedUpTo(t *testing.T) {
	var tally Tally
	for i := range 2 * maxRoutes {
		tally.Add(request(noon, "busy", strconv.Itoa(i), record.Ending{Status: 200}))
	}
	for i := range maxConsumers {
		tally.Add(request(noon, strconv.Itoa(i), "all", record.Ending{Status: 200}))
	}
	if use := tally.Of("busy", noon).Uses["busy"]; use.Requests != 2*maxRoutes || len(use.Routes) != maxRoutes {
		t.Errorf("a consumer of many routes: %+v", use)
	}
	if last := tally.Of(strconv.Itoa(maxConsumers-1), noon); len(last.Uses) != 0 || !last.Partial {
		t.Errorf("one consumer too many: %+v", last)
	}
	if top := tally.Busiest(1, noon); len(top.Uses) != 1 || top.Uses["busy"].Requests == 0 || !top.Partial {
		t.Errorf("the busiest: %+v", top)
	}
}
