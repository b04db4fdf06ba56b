package admin

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/telemetry/callers"
)

// Consumers is those in the settings and the consumers_file.
type Consumers struct {
	Consumers []auth.Listed `json:"consumers" nullable:"false"`
}

// ConsumerUse is what consumers have lately asked of all nodes. It includes those whom only a token or a certificate names.
type ConsumerUse struct {
	callers.Report
	Since time.Time `json:"since" doc:"The start of the period that the counts cover. A node that started later has counted for less"`
	fleet.Coverage
}

// Key is a new API key.
type Key struct {
	Key  string `json:"key" doc:"For the consumer. It is not kept"`
	Hash string `json:"hash" doc:"For the consumer's keys in the settings"`
}

func (s *site) registerConsumers() {
	handle(s, operation("list-known-consumers", "GET /consumers", auth.Viewer, "The consumers, also those of the consumers_file"),
		func(context.Context, *struct{}) (Consumers, error) {
			return Consumers{s.Gateway.Directory().Listing()}, nil
		})

	handle(s, operation("get-consumer-use", "GET /consumers/use", auth.Viewer, "Consumers' recent requests on all nodes"),
		func(ctx context.Context, in *struct {
			Consumer string `query:"consumer" maxLength:"256" doc:"Only this one, with its routes. Left out, each node's 2,000 busiest"`
		}) (ConsumerUse, error) {
			answers, coverage := s.Lookout.use.Ask(ctx, in.Consumer)
			use := ConsumerUse{Since: s.countedSince(callers.Since), Coverage: coverage}
			for _, answer := range answers {
				use.Add(answer)
			}
			return use, nil
		})

	handle(s, operation("make-key", "POST /keys", auth.Admin, "Make an API key and its hash. It opens nothing until the hash is in the settings"),
		func(context.Context, *struct{}) (Key, error) {
			key := auth.NewKey()
			return Key{Key: key, Hash: auth.HashKey(key).String()}, nil
		})
}
