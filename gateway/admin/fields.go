package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidegate/tidegate/gateway/control"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/config"
)

// Fields is one entry of the settings, for a form.
type Fields struct {
	Revision uint64          `json:"revision"`
	ETag     string          `json:"etag"`
	Value    json.RawMessage `json:"value,omitempty" doc:"With aliases written out and secrets masked. Left out if there is no such entry"`
}

// Patch is some edits to the settings.
type Patch struct {
	Edits []control.FieldEdit `json:"edits" maxItems:"100" nullable:"false"`
}

func (s *site) registerFields() {
	handle(s, operation("get-fields", "GET /fields/{section}/{name}", auth.Viewer, "One route, limit, upstream or consumer as JSON, with the ETag to edit or add it by"),
		func(ctx context.Context, in *struct {
			Section string `path:"section" enum:"routes,limits,upstreams,consumers"`
			EntryParams
		}) (Fields, error) {
			latest, headers, err := s.latest(ctx)
			value, _ := config.Fields(latest.Body, in.Section, in.Name) // that there is none is an answer
			return Fields{Revision: headers.Revision, ETag: headers.ETag, Value: value}, err
		})

	huma.Register(s.api, operation("patch-config", "PATCH /config", auth.Admin, "Set or remove single settings, and keep the rest with its comments"),
		func(ctx context.Context, in *struct {
			WriteParams
			Body Patch
		}) (*written, error) {
			for _, edit := range in.Body.Edits {
				if edit.Value != nil && strings.TrimSpace(*edit.Value) == "" {
					return nil, invalid(fmt.Errorf("the value of %s is empty; leave it out to remove the setting", strings.Join(edit.Path, ".")))
				}
			}
			return in.conditionally(ctx, func(w control.Write) (control.Outcome, error) { return s.Keeper.Patch(ctx, w, in.Body.Edits) })
		})
}
