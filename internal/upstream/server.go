package upstream

import (
	"cmp"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

const (
	defaultEjectAfter = 5
	defaultEjectFor   = 10 * time.Second
	maxDoublings      = 3
)

// server is what is known of one address. It outlives the pool.
type server struct {
	inFlight int
	// joined is when a slow start began, or zero.
	joined time.Time
	cause  string

	// failures and ejections are counted since the last success.
	failures, ejections int
	ejectedUntil        time.Time
	// era rises with each ejection, and when a check brings it back. An attempt counts only in the era in which it began.
	era uint64

	// down is the verdict of the health checks, and streak how many in a row have said otherwise.
	down, checked bool
	streak        int
}

// Condition says whether an address takes requests.
type Condition string

// The conditions.
const (
	Up Condition = "up"
	// Down is by health checks, and Ejected by the requests that failed.
	Down    Condition = "down"
	Ejected Condition = "ejected"
)

// Address is how one stands.
type Address struct {
	Address   string
	Condition Condition
	// Cause is a fixed phrase, unless it is up.
	Cause    string
	InFlight int
	// Weight is as a slow start has it now.
	Weight float64
}

func (p *Pool) describe(s seat, now time.Time) Address {
	a := Address{Address: s.String(), Condition: Up, InFlight: s.inFlight, Weight: s.weight * p.warmth(s.server, now)}
	if s.down && p.Health != nil {
		a.Condition, a.Cause = Down, s.cause
	} else if now.Before(s.ejectedUntil) && !p.Eject.off {
		a.Condition, a.Cause = Ejected, s.cause
	}
	return a
}

func (p *Pool) changed(s seat, now time.Time) {
	p.epoch++
	p.OnAddress(p.describe(s, now))
}

// Use is one attempt's of an address.
type Use struct {
	Target
	pool   *Pool
	server *server
	era    uint64
}

// End takes the attempt's result. cause adds to a failure's reason.
func (u *Use) End(result gate.Result, cause string) {
	p, s := u.pool, seat{u.Target, u.server}
	p.mu.Lock()
	defer p.mu.Unlock()
	s.inFlight--
	switch now := p.Now(); {
	case u.era != s.era, now.Before(s.ejectedUntil) && result.Failed(), p.Eject.off || len(p.seats) < 2:
	case result.Reason == record.UpstreamUnreachable:
		p.eject(s, cause, now)
	case result.Failed():
		// One that is on trial after an ejection has no more chances.
		if s.failures++; (s.failures >= cmp.Or(p.Eject.After, defaultEjectAfter) || s.ejections > 0) && p.canSpare(now) {
			p.eject(s, "failed requests", now)
		}
	case result.Status == 0 || result.Status >= http.StatusBadRequest:
	case s.ejections > 0:
		if s.failures, s.ejections, s.ejectedUntil = 0, 0, (time.Time{}); s.joined.After(now) {
			s.joined = now
		}
		p.changed(s, now)
	default:
		s.failures = 0
	}
}

// canSpare reports whether an address that answers may be ejected. Not if that would leave under half in service, or
// if none is doing better: then the trouble is the service's or the requests', and fewer addresses would worsen it.
func (p *Pool) canSpare(now time.Time) bool {
	inService, better := 0, false
	for _, s := range p.seats {
		if p.describe(s, now).Condition == Up {
			inService, better = inService+1, better || s.failures == 0
		}
	}
	return better && 2*(inService-1) >= len(p.seats)
}

func (p *Pool) eject(s seat, cause string, now time.Time) {
	s.ejectedUntil = now.Add(p.Eject.For.Or(defaultEjectFor) << min(s.ejections, maxDoublings))
	if s.ejections, s.era, s.joined = s.ejections+1, s.era+1, s.ejectedUntil; !s.down {
		s.cause = cause
	}
	p.changed(s, now)
}

// noteCheck takes a health check's failure, or "". An address that has never passed one is down at its first failure.
func (p *Pool) noteCheck(s seat, failure string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, needed := p.Now(), cmp.Or(p.Health.DownAfter, 2)
	if s.down {
		needed = cmp.Or(p.Health.UpAfter, 1)
	} else if !s.checked {
		needed = 1
	}
	if s.checked, s.streak = true, s.streak+1; s.down == (failure != "") {
		s.streak = 0
	}
	switch {
	case s.streak >= needed && s.down, !s.down && failure == "" && s.ejections > 0 && s.failures == 0:
		// A check that passes also ends an ejection for being unreachable.
		*s.server = server{inFlight: s.inFlight, era: s.era + 1, joined: now, checked: true}
		p.changed(s, now)
	case s.streak >= needed:
		s.down, s.streak, s.cause = true, 0, failure
		p.changed(s, now)
	}
}
