package admin

import (
	"context"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/record"
)

// Meaning is what follows from a reason.
type Meaning struct {
	Status int          `json:"status"`
	By     record.Party `json:"ended_by"`
	Detail string       `json:"detail" doc:"The sentence that the caller reads"`
}

func (s *site) registerReasons() {
	handle(s, operation("list-reasons", "GET /reasons", auth.Viewer, "The status and the meaning of each reason"),
		func(context.Context, *struct{}) (map[record.Reason]Meaning, error) {
			meanings := map[record.Reason]Meaning{}
			for reason, meaning := range record.Reasons {
				meanings[reason] = Meaning(meaning)
			}
			return meanings, nil
		})
}
