package gateway

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidegate/tidegate/internal/secret"
	"github.com/tidegate/tidegate/limits/llm"
	"github.com/tidegate/tidegate/limits/llm/provider"
	"github.com/tidegate/tidegate/telemetry/events"
)

// bindProvider gives an upstream of language models what was known of them and of its keys.
func (g *Gateway) bindProvider(s, old *service) {
	if s.outputs = old.outputs; s.outputs == nil {
		s.outputs = llm.NewOutputs()
	}
	for _, r := range s.releases {
		name, tag, previous := s.name, r.name, cmp.Or(old.releases[r.name], &release{})
		r.accounts = provider.NewAccounts(r.listAccounts(s.settings.LLM.Keys), previous.accounts, func(c provider.Change) {
			g.Reporter.Announce(events.AccountResting{
				Upstream: name, Release: tag, Account: c.Label, Model: c.Model, Cause: c.Cause.String(), RestMS: c.Rest.Milliseconds(),
			})
		})
		if s.settings.LLM.BreakerPerModel {
			r.modelBreakers = g.bindModelBreakers(s, r, previous.modelBreakers)
		}
	}
}

// listAccounts returns one for each key at each endpoint, numbered in the order of the settings.
func (r *release) listAccounts(shared []secret.Text) (list []provider.Account) {
	counts := map[string]int{}
	for _, member := range r.endpoints {
		keys := member.Keys
		if len(keys) == 0 {
			keys = shared
		}
		if len(keys) == 0 {
			keys = []secret.Text{""}
		}
		for _, key := range keys {
			host := member.Endpoint.Authority()
			counts[host]++
			list = append(list, provider.Account{
				Endpoint: member.Endpoint.String(), Key: strings.TrimSpace(string(key)), Label: fmt.Sprintf("%s#%d", host, counts[host]), Weight: float64(member.Weight),
			})
		}
	}
	return list
}
