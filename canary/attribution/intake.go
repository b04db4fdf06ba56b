package attribution

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
)

const (
	// Subject takes conversions, after the fleet's name and a dot. No stream stores it, since they name their users.
	Subject = "conversions"
	// These bound the conversions that await their acknowledgement, and the messages that have yet to be read.
	maxSubmissions, maxSubmitted = 4096, 1 << 17
	maxUnread, maxUnreadBytes    = 1 << 16, 16 << 20
)

var (
	errBusy     = errors.New("too many conversions are waiting to be stored")
	errStopping = errors.New("the node is stopping")
	errTooLarge = errors.New("a conversion is too large for the NATS server")
)

// Receipt says that conversions are stored.
type Receipt struct {
	Accepted int `json:"accepted" doc:"How many were stored. Duplicates are among them, and will not be credited"`
}

// submission is conversions whose sender waits.
type submission struct {
	conversions []Conversion
	done        func(error)
}

// Parse reads one conversion or a list of them, as JSON. It returns none unless all are valid.
func (s *Service) Parse(body []byte) ([]Conversion, error) { return s.plan.Load().parse(body, s.Now()) }

// Convert returns once the conversions are stored. After an error some may be, and all can safely be sent again.
func (s *Service) Convert(ctx context.Context, conversions []Conversion) (Receipt, error) {
	outcome := make(chan error, 1)
	s.submit(submission{conversions, func(err error) { outcome <- err }})
	select {
	case err := <-outcome:
		return Receipt{len(conversions)}, err
	case <-ctx.Done():
		return Receipt{}, ctx.Err()
	case <-s.running.Done():
		return Receipt{}, errStopping
	}
}

func (s *Service) submit(sub submission) {
	size := int64(len(sub.conversions))
	if size == 0 {
		sub.done(nil)
		return
	}
	if s.submitted.Add(size) <= maxSubmitted {
		select {
		case s.submissions <- sub:
			return
		default:
		}
	}
	s.submitted.Add(-size)
	sub.done(errBusy)
}

// storeSubmissions makes one write of all that arrived during the last, since each waits for a disk.
func (s *Service) storeSubmissions() {
	for {
		var batch []submission
		select {
		case <-s.running.Done():
			return
		case first := <-s.submissions:
			batch = append(batch, first)
		}
		for range len(s.submissions) {
			batch = append(batch, <-s.submissions)
		}
		var conversions []Conversion
		for _, sub := range batch {
			conversions = append(conversions, sub.conversions...)
		}
		err := s.storeConversions(s.running, conversions)
		if s.submitted.Add(-int64(len(conversions))); err != nil {
			err = fmt.Errorf("not stored, so send it again: %w", err)
		}
		for _, sub := range batch {
			sub.done(err)
		}
	}
}

func (s *Service) storeConversions(ctx context.Context, conversions []Conversion) error {
	hashed, err := s.store.hasher(ctx)
	if err != nil {
		return err
	}
	out := &packer{store: s.store, retention: s.plan.Load().retention}
	if out.conversions(conversions, hashed); out.oversized > 0 {
		return errTooLarge
	}
	for _, p := range out.parcels {
		if err := s.store.put(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// listen has one node of the fleet take each message.
func (s *Service) listen() (*nats.Subscription, error) {
	subscription, err := s.Link.Conn.QueueSubscribe(s.Link.Subject(Subject), "tidegate", s.hear)
	if err == nil {
		err = subscription.SetPendingLimits(maxUnread, maxUnreadBytes)
	}
	return subscription, err
}

func (s *Service) hear(message *nats.Msg) {
	conversions, err := s.Parse(message.Data)
	switch {
	case err != nil:
		s.tally.miss(0, 1)
		s.OnError(fmt.Errorf("a message on %s was refused: %w", message.Subject, err))
		answer(message, refusal{Error: err.Error()})
	case message.Reply == "":
		s.tally.convert(conversions...)
	default:
		s.submit(submission{conversions, func(err error) {
			if err != nil {
				answer(message, refusal{Error: err.Error(), Retry: true})
			} else {
				answer(message, Receipt{len(conversions)})
			}
		}})
	}
}

type refusal struct {
	Error string `json:"error"`
	Retry bool   `json:"retry"`
}

func answer(message *nats.Msg, reply any) {
	body, _ := json.Marshal(reply) // these types always encode
	_ = message.Respond(body)      // a sender that asked and hears nothing sends again
}
