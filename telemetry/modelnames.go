package telemetry

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/telemetry/events"
)

const (
	maxModelNames = 200
	// unserved stands for the models that no provider has served.
	unserved = "(unserved)"
)

// modelNames decides what the figures call a model. Its name is the caller's text, so it gets a place only once a provider
// has served it.
type modelNames struct {
	mu     sync.Mutex // guards served
	served *roll[string, struct{}]
}

func newModelNames() *modelNames {
	return &modelNames{served: newRoll[string, struct{}](maxModelNames)}
}

// of goes by the provider's name for the model, in lower case, since that is what was used and paid for.
func (n *modelNames) of(rec *record.Record) string {
	name := strings.Clone(strings.ToLower(providersModel(rec.LLM)))
	n.mu.Lock()
	defer n.mu.Unlock()
	// A path that is not metered may answer 200 whatever the model.
	if rec.LLM.API == "" || !slices.ContainsFunc(rec.Attempts, tookOn) {
		if n.served.entries[name] == nil {
			return unserved
		}
		return name
	}
	if !n.served.admits(name, rec.End()) {
		return events.Other
	}
	n.served.use(name, name, rec.End())
	return name
}

func (n *modelNames) has(name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.served.entries[name] != nil
}

func providersModel(call *record.LLM) string { return cmp.Or(call.ProviderModel, call.Model) }

func tookOn(attempt record.Attempt) bool { return attempt.Status/100 == 2 }
