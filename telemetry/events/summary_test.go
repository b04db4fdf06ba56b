package events

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

func TestARequestWhoseRetryIsRefusedIsNotAlsoAnError(t *testing.T) {
	var tally Tally
	for _, rec := range []*record.Record{
		{Ending: record.Ending{Status: 500}, Attempts: []record.Attempt{{Status: 500}}},
		{Ending: record.Ending{Status: 503, Reason: "breaker_open", Phase: record.Admitting}, Attempts: []record.Attempt{{Status: 500}}},
	} {
		tally.Add(rec, func() time.Time { return time.Unix(1, 0) })
	}
	if row := tally.Take(0)[0].Rows[0]; row.Requests != 2 || row.Errors != 1 || row.Refused["breaker_open"] != 1 {
		t.Errorf("the row is %+v", row)
	}
}
