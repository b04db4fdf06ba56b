package main

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/limits/shed"
)

const (
	learnedSubject = "nodes.learned"
	tellEvery      = time.Second
)

type lesson struct {
	Node    string                  `json:"node"`
	Learned map[string]shed.Learned `json:"learned"`
}

// shareLearning exchanges what the shedders know with the other nodes, until ctx is done. They work without it.
func (n *node) shareLearning(ctx context.Context) {
	if n.link.Embedded() {
		return
	}
	if _, err := n.link.Subscribe(learnedSubject, func(message *nats.Msg) {
		var heard lesson
		if json.Unmarshal(message.Data, &heard) == nil && heard.Node != n.id {
			n.gateway.Hear(heard.Node, heard.Learned)
		}
	}); err != nil {
		n.link.OnError(err)
	}
	for tick := time.Tick(tellEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if learned := n.gateway.Learned(); len(learned) > 0 && n.link.Up() {
			body, _ := json.Marshal(lesson{n.id, learned})
			_ = n.link.Conn.Publish(n.link.Subject(learnedSubject), body) // the next makes up for a lost one
		}
	}
}
