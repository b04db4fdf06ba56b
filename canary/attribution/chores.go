package attribution

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/internal/broker"
)

const (
	// tick is how long an exposure waits to be stored.
	tick = time.Second
	// Counts of requests are stored less often, since nothing waits for them and they would fill the stream.
	ticksPerCount = 5
	// ticksPerLook is how often a node with nothing to do looks for results whose users are due to be forgotten.
	ticksPerLook = 3600
)

// every calls a function each tick, with the tick's number, until the service stops.
func (s *Service) every(chore func(n int)) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for n := 0; ; n++ {
		select {
		case <-s.running.Done():
			return
		case <-ticker.C:
			chore(n)
		}
	}
}

func (s *Service) keepInStep() {
	unread := 0
	s.every(func(n int) {
		if subscription := s.subscription.Load(); subscription != nil {
			if dropped, err := subscription.Dropped(); err == nil {
				s.tally.miss(int64(dropped-unread), 0)
				unread = dropped
			}
		}
		err := s.inTurn(s.running, func(p *publisher) error {
			plan := s.plan.Load()
			if len(plan.upstreams) > 0 || !s.tally.empty() || len(p.outbox) > 0 {
				return p.exchange(s.running, plan.retention, n%ticksPerCount == 0)
			}
			if n%ticksPerLook == ticksPerCount {
				_ = p.exchange(s.running, plan.retention, true) // a node that measures nothing has no problem
			}
			return nil
		})
		s.exchangeProblem.Store(&err)
		s.complain(err)
	})
}

func (s *Service) keepCheckpoints() {
	var last progress
	s.every(func(int) {
		var err error
		if last, err = s.checkpointIfDue(s.running, last); err != nil {
			err = fmt.Errorf("no checkpoint of the results was stored: %w", err)
		}
		s.checkpointProblem.Store(&err)
		s.complain(err)
	})
}

func (s *Service) complain(err error) {
	if err != nil && !errors.Is(err, broker.ErrDown) && s.running.Err() == nil {
		s.OnError(err)
	}
}

// checkpointIfDue takes and returns the latest checkpoint that the node knows of, which spares it asking each time.
func (s *Service) checkpointIfDue(ctx context.Context, known progress) (progress, error) {
	var at progress
	if err := s.inTurn(ctx, func(p *publisher) error {
		if p.ledger != nil {
			at = p.ledger.progress()
		}
		return nil
	}); err != nil {
		return known, err
	}
	retention := s.plan.Load().retention
	if at.Bytes < known.Bytes {
		known = progress{} // the store may have been emptied
	}
	if !at.needsCheckpoint(known, retention) {
		return known, nil
	}
	last, err := s.store.manifest(ctx)
	if err != nil || !at.needsCheckpoint(last.progress, retention) {
		return last.progress, err
	}
	return s.checkpoint(ctx, last)
}

// checkpoint follows the last with a new one, unless another node does.
func (s *Service) checkpoint(ctx context.Context, last manifest) (progress, error) {
	ctx, cancel := context.WithTimeout(ctx, checkpointTimeout)
	defer cancel()
	claim, err := s.store.claim(ctx, last)
	if claim == 0 {
		return last.progress, err
	}
	var at progress
	var content []byte
	err = s.inTurn(ctx, func(p *publisher) (err error) {
		if err = p.catchUp(ctx); err == nil {
			at = p.ledger.progress()
			content, err = p.ledger.encode()
		}
		return err
	})
	if err == nil {
		err = s.store.save(ctx, last, claim, at, content)
	}
	if err != nil {
		return last.progress, err
	}
	return at, nil
}
