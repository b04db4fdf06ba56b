package control

import (
	"context"

	"github.com/tidegate/tidegate/internal/config"
)

// FieldEdit sets or removes one setting.
type FieldEdit struct {
	Path  []string `json:"path" minItems:"1" maxItems:"16" nullable:"false" doc:"The keys that lead to it, as in [\"limits\", \"per-ip\", \"rate\"]"`
	Value *string  `json:"value,omitempty" doc:"As YAML or JSON. Left out, the setting is removed"`
}

// Patch makes the edits in order, as one revision. All else in the document stays byte for byte.
func (k *Keeper) Patch(ctx context.Context, w Write, edits []FieldEdit) (Outcome, error) {
	return k.edit(ctx, w, "", func(content []byte) (_ []byte, err error) {
		for _, e := range edits {
			if e.Value == nil {
				content, err = config.Edit(content, "", false, e.Path...)
			} else {
				content, err = config.Edit(content, *e.Value, true, e.Path...)
			}
			if err != nil {
				return nil, err
			}
		}
		return content, nil
	})
}
