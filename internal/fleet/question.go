package fleet

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/squeeze"
)

const answerTimeout = time.Second

// Question is something that every node can answer for itself.
type Question[Q, A any] struct {
	roster  *Roster
	subject string
	answer  func(Q) A
}

type envelope[T any] struct {
	Node string `json:"node"`
	Body T      `json:"body"`
}

// NewQuestion has this node answer the others' questions of that name.
func NewQuestion[Q, A any](roster *Roster, name string, answer func(Q) A) (*Question[Q, A], error) {
	q := &Question[Q, A]{roster: roster, subject: "nodes.ask." + name, answer: answer}
	_, err := roster.link.Subscribe(q.subject, func(message *nats.Msg) {
		var asked envelope[Q]
		if json.Unmarshal(message.Data, &asked) != nil || asked.Node == roster.link.Node {
			return
		}
		if body, err := json.Marshal(envelope[A]{roster.link.Node, answer(asked.Body)}); err == nil {
			_ = message.Respond(squeeze.Pack(body)) // the asker reports this node as missing
		}
	})
	return q, err
}

// Coverage says how much of the fleet an answer speaks for.
type Coverage struct {
	Nodes   int      `json:"nodes" doc:"How many nodes answered"`
	Missing []string `json:"missing,omitempty" doc:"The nodes that are known and did not answer"`
	Alone   bool     `json:"alone,omitempty" doc:"NATS is unreachable, so only this node could answer"`
}

// Ask returns each node's answer by its id. This node's is always among them.
func (q *Question[Q, A]) Ask(ctx context.Context, question Q) (map[string]A, Coverage) {
	link := q.roster.link
	answers, awaited := map[string]A{link.Node: q.answer(question)}, map[string]bool{}
	coverage := Coverage{Alone: !link.Up() && !link.Embedded()}
	for _, member := range q.roster.Members() {
		if member.Silent {
			coverage.Missing = append(coverage.Missing, member.ID)
		} else if member.ID != link.Node {
			awaited[member.ID] = true
		}
	}
	if len(awaited) > 0 && link.Up() {
		q.gather(ctx, question, answers, awaited)
	}
	coverage.Nodes, coverage.Missing = len(answers), append(coverage.Missing, slices.Sorted(maps.Keys(awaited))...)
	return answers, coverage
}

// gather moves each node that answers in time from awaited to answers.
func (q *Question[Q, A]) gather(ctx context.Context, question Q, answers map[string]A, awaited map[string]bool) {
	link := q.roster.link
	inbox, err := link.Conn.SubscribeSync(link.Conn.NewInbox())
	if err != nil {
		return
	}
	defer func() { _ = inbox.Unsubscribe() }()
	body, err := json.Marshal(envelope[Q]{link.Node, question})
	if err != nil || link.Conn.PublishRequest(link.Subject(q.subject), inbox.Subject, body) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for len(awaited) > 0 {
		message, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return
		}
		var answer envelope[A]
		if body, err := squeeze.Unpack(message.Data); err == nil && json.Unmarshal(body, &answer) == nil && awaited[answer.Node] {
			answers[answer.Node] = answer.Body
			delete(awaited, answer.Node)
		}
	}
}
