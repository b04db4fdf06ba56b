package admin

import (
	"context"
	"errors"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidegate/tidegate/gateway/control"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/journal"
)

// Change is a line of the audit trail.
type Change struct {
	Revision uint64 `json:"revision,omitempty" doc:"Set for a change to the settings"`
	Action   uint64 `json:"action,omitempty" doc:"Set for a change to the operating state"`
	journal.Act
}

// Trail is a page of the audit trail.
type Trail struct {
	Changes    []Change `json:"changes" doc:"The latest first"`
	Total      int      `json:"total" doc:"How many are kept"`
	Incomplete string   `json:"incomplete,omitempty" doc:"Why operators' actions are missing"`
}

// Revision is one version of the settings.
type Revision struct {
	Change
	ETag     string `json:"etag"`
	Diff     string `json:"diff" doc:"Unified"`
	Document string `json:"document" doc:"With secrets masked"`
}

// Rollback says where to go back to.
type Rollback struct {
	Revision uint64 `json:"revision,omitempty" doc:"Left out, the last one whose document differs from the latest"`
}

func (s *site) registerHistory() {
	handle(s, operation("get-history", "GET /history", auth.Viewer, "The audit trail: revisions and operators' actions"),
		func(ctx context.Context, in *struct {
			Limit  int `query:"limit" minimum:"1" maximum:"1000" default:"50"`
			Offset int `query:"offset" minimum:"0"`
		}) (Trail, error) {
			revisions, err := s.Keeper.Revisions(ctx)
			if err != nil {
				return Trail{}, err
			}
			actions, err := s.Overlay.Trail(ctx)
			changes := interleave(revisions, actions)
			page := changes[min(in.Offset, len(changes)):]
			trail := Trail{Changes: page[:min(in.Limit, len(page))], Total: len(changes)}
			if err != nil {
				trail.Incomplete = err.Error()
			}
			return trail, nil
		})

	handle(s, operation("get-revision", "GET /config/revisions/{number}", auth.Viewer, "One revision, with its diff"),
		func(ctx context.Context, in *struct {
			Number  uint64 `path:"number" doc:"0 for the latest"`
			Against uint64 `query:"against" doc:"The revision that the diff starts from; the one before if left out"`
		}) (Revision, error) {
			v, diff, err := s.Keeper.Revision(ctx, in.Number, in.Against)
			return Revision{Change: Change{Revision: v.Number, Act: v.Act}, ETag: control.ETag(v.Entry), Diff: diff, Document: string(v.Body)}, err
		})

	huma.Register(s.api, operation("roll-back", "POST /config/rollback", auth.Admin, "Make an earlier revision the latest again"),
		func(ctx context.Context, in *struct {
			WriteParams
			Body *Rollback
		}) (*written, error) {
			if in.Body == nil {
				return nil, invalid(errors.New(`the body is empty; send {"revision": N}, or {} for the one before`))
			}
			return wrote(s.Keeper.RollBack(ctx, in.write(ctx), in.Body.Revision))
		})
}

// interleave merges two journals by time, the latest first. Each keeps its own order, whatever the nodes' clocks say.
func interleave(revisions, actions []journal.Entry) []Change {
	changes := []Change{}
	for r, a := len(revisions)-1, len(actions)-1; r >= 0 || a >= 0; {
		if a < 0 || r >= 0 && revisions[r].Time.After(actions[a].Time) {
			changes, r = append(changes, Change{Revision: revisions[r].Number, Act: revisions[r].Act}), r-1
		} else {
			changes, a = append(changes, Change{Action: actions[a].Number, Act: actions[a].Act}), a-1
		}
	}
	return changes
}
