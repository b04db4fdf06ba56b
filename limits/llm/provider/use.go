package provider

import "time"

// Use is one call on an account.
type Use struct {
	Account

	accounts *Accounts
	ledger   *ledger
	model    *model
	call     uint64
	began    time.Time
	tokens   float64
	manner   uint64
	aside    bool
	// What the gauges had sent, this call included.
	requestsSent, tokensSent float64
	// strikes are those from before the call, so that a stream that starts well and then fails still adds to them.
	strikes int
	ended   bool
}

func (a *Accounts) begin(chosen *member, name string, want Want, tokens float64, now time.Time) *Use {
	m := chosen.open(name, now)
	var strikes int
	if m.rest.covers(want.Manner) {
		m.rest.admit(m.calls, now)
		strikes = m.rest.strikes
	}
	return &Use{
		Account: chosen.Account, accounts: a, ledger: chosen.ledger, model: m, call: m.calls, began: now, tokens: tokens,
		requestsSent: m.requests.take(1, now), tokensSent: m.tokens.take(tokens, now), strikes: strikes, manner: want.Manner, aside: want.Aside,
	}
}

// Observe takes what the reply says. It may be called again for an error in the stream. After End it does nothing.
func (u *Use) Observe(r Reading, now time.Time) {
	if length := u.record(r, now); length > 0 && u.accounts.onChange != nil {
		u.accounts.onChange(Change{
			Label: u.Label, Endpoint: u.Endpoint, Model: u.model.name, Cause: r.Verdict, Rest: length, Until: now.Add(length),
		})
	}
}

// record returns the length of the rest that the reading starts, or 0.
func (u *Use) record(r Reading, now time.Time) time.Duration {
	u.accounts.mu.Lock()
	defer u.accounts.mu.Unlock()
	if u.ended {
		return 0
	}
	m := u.model
	m.requests.read(r.Requests, u.call, u.requestsSent, u.began, now)
	m.tokens.read(r.Tokens, u.call, u.tokensSent, u.began, now)
	if r.Verdict != Fine {
		return u.refused(r, now)
	}
	if u.call > m.rest.lastCall {
		m.rest = rest{lastCall: m.rest.lastCall}
	}
	if r.Served {
		u.ledger.keep(m, served, now)
	}
	return 0
}

func (u *Use) refused(r Reading, now time.Time) time.Duration {
	m := u.model
	m.rest.release(u.call)
	if r.Verdict == Overloaded {
		m.avoidUntil = now.Add(overloadAvoidance)
	}
	// With no shelf for it, a rest would end with the call.
	if u.ledger.keep(m, refused, now); m.shelf == passing {
		return 0
	}
	length := restLength(r, u.tokens, u.strikes)
	until, narrow, resting := now.Add(length), u.aside || r.Verdict == KeyRefused, now.Before(m.rest.until)
	// A rest for all calls takes the place of a narrow one, and is never lengthened by one.
	widens := m.rest.narrow && !narrow
	switch {
	case length == 0, resting && narrow && (!m.rest.narrow || m.rest.manner != u.manner):
	case resting && !widens:
		if until.After(m.rest.until) && (r.RetryAfter > 0 || r.Verdict != Throttled) {
			m.rest.cause, m.rest.until, m.rest.length = r.Verdict, until, length
		}
	// A refusal from before the last rest has been paid for, unless the wait that it names is still running.
	case widens || u.call > m.rest.lastCall || r.RetryAfter > now.Sub(u.began):
		m.rest = rest{cause: r.Verdict, until: until, length: length, narrow: narrow, manner: u.manner, lastCall: m.calls, strikes: u.strikes + 1}
		return length
	}
	return 0
}

// End says that the call is no longer in flight.
func (u *Use) End() {
	u.accounts.mu.Lock()
	defer u.accounts.mu.Unlock()
	if !u.ended {
		u.ended = true
		u.model.rest.release(u.call)
		u.ledger.close(u.model)
	}
}
