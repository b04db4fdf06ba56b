package traffic

import (
	"context"
	"hash/maphash"
	"time"
)

// clockMargin allows for a NATS server whose clock is behind the nodes'.
const clockMargin = 30 * time.Second

// Period is the time that an answer covers.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// KeptSince shows when a stream's cap in bytes has cut the period short.
	KeptSince time.Time `json:"kept_since,omitzero" doc:"When the oldest traffic that is kept at this step was stored"`
}

// reading goes through the slices of a period, each starting at a whole step.
type reading struct {
	*Archive
	step     time.Duration
	from, to int64
	// counted has the messages that count, by their hashes. The server drops a copy only if it comes soon after.
	counted map[uint64]bool
	seed    maphash.Seed
	// withModels is set if the slices are to have their models.
	withModels bool
}

// read waits for a turn to read the latest traffic. The caller must close the reading.
func (a *Archive) read(ctx context.Context, step, last time.Duration) (*reading, error) {
	select {
	case a.readers <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	to := a.now().Truncate(time.Second)
	from := to.Add(-min(last, Span(step))).Truncate(step)
	return &reading{Archive: a, step: step, from: from.Unix(), to: to.Unix(), counted: map[uint64]bool{}, seed: maphash.MakeSeed()}, nil
}

func (r *reading) close() { <-r.readers }

// first makes up a minute from its seconds if its node has not stored it, because it is not over or the node was killed.
func (r *reading) first(ctx context.Context, each func(slice)) (Period, error) {
	type nodeMinute struct {
		node  string
		start int64
	}
	whole := map[nodeMinute]bool{}
	keptSince, err := r.scan(ctx, func(source *shelf, hash uint64, body []byte) {
		s, err := r.decode(body)
		if err != nil || r.counted[hash] || s.Start < r.from || s.Start > r.to {
			return
		}
		if key := (nodeMinute{s.Node, s.Start}); source == &r.minutes {
			whole[key] = true
		} else if whole[key] {
			return
		}
		r.counted[hash] = true
		each(s)
	})
	return Period{From: time.Unix(r.from, 0).UTC(), To: time.Unix(r.to, 0).UTC(), KeptSince: keptSince}, err
}

// again goes through the same slices as first did, whatever has been stored since.
func (r *reading) again(ctx context.Context, each func(slice)) error {
	_, err := r.scan(ctx, func(_ *shelf, hash uint64, body []byte) {
		if !r.counted[hash] {
			return
		}
		delete(r.counted, hash)
		if s, err := r.decode(body); err == nil {
			each(s)
		}
	})
	return err
}

func (r *reading) decode(body []byte) (slice, error) {
	s, err := decode(body, r.withModels)
	s.Start = time.Unix(s.Start, 0).Truncate(r.step).Unix()
	return s, err
}

// scan goes through the minutes, if that is the step, and then the seconds.
func (r *reading) scan(ctx context.Context, each func(source *shelf, hash uint64, body []byte)) (keptSince time.Time, err error) {
	read := func(source *shelf) (time.Time, error) {
		return source.Read(ctx, source.subject, time.Unix(r.from, 0).Add(-clockMargin), func(body []byte) {
			each(source, maphash.Bytes(r.seed, body), body)
		})
	}
	if r.step == r.seconds.step {
		return read(&r.seconds)
	}
	if keptSince, err = read(&r.minutes); err == nil {
		_, err = read(&r.seconds)
	}
	return keptSince, err
}
