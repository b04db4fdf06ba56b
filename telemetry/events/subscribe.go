package events

import (
	"encoding/json"
	"path"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/broker"
)

// OthersSummaries passes on those that the fleet's other nodes publish, until stop is called.
func OthersSummaries(link *broker.Link, each func(node string, summary Summary)) (stop func(), err error) {
	subscription, err := link.Subscribe("events.summary", func(message *nats.Msg) {
		var summary Summary
		e := broker.Event[any]{Data: &summary}
		if json.Unmarshal(message.Data, &e) == nil && path.Base(e.Source) != link.Node && !slices.Contains(summary.Rows, nil) {
			each(path.Base(e.Source), summary)
		}
	})
	return func() { _ = subscription.Unsubscribe() }, err
}
