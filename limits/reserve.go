package limits

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// The errors of the calls on reservations.
var (
	ErrNoReservation = errors.New("this token has no such reservation; one is forgotten 10 minutes after it is closed, or an hour after it expires")
	ErrOtherOrder    = errors.New("the idempotency key has been used for another key, consumer or amount")
	ErrClosed        = errors.New("the reservation has already been closed in another way")
)

// Order asks for a reservation.
type Order struct {
	Rule    *Rule
	Subject Subject
	// Owner and RetryKey tell a repeat from a new order.
	Owner, RetryKey, Consumer string
	Amount                    int64
	Life                      time.Duration
}

// ShelfOf returns that of a rule's reservations.
func (c *Counting) ShelfOf(rule *Rule) Shelf {
	if rule.Scope == Global && c.SharedShelf != nil {
		return c.SharedShelf
	}
	return &c.OwnShelf
}

// Check returns whether an amount could be reserved now, and how the counter stands. That is zero for an unlimited key.
func (c *Counting) Check(ctx context.Context, order Order) (Standing, *gate.Refusal) {
	ch := c.try(ctx, order, true)
	return ch.grant.Standing, ch.refusal()
}

func (c *Counting) try(ctx context.Context, order Order, onlyLook bool) *charge {
	ch := &charge{rule: order.Rule, subject: order.Subject, shadow: !order.Rule.enforces(order.Subject.Key)}
	if ch.Claim, _ = c.Claim(ch.rule, ch.subject); ch.Policy == nil {
		return ch
	}
	ch.Exact, ch.Reserves = true, true
	if ch.setCost(order.Amount, true); ch.open() {
		c.judge(ctx, ch, nil, onlyLook, true)
	}
	return ch
}

func (c *charge) refusal() *gate.Refusal {
	if !c.refuses() {
		return nil
	}
	return &gate.Refusal{Reason: c.reason, Rule: c.rule.Name, RetryAfter: c.grant.Wait}
}

// Reserve charges an order, unless it is a repeat. After an error the charge may stand, since the reservation may too.
func (c *Counting) Reserve(ctx context.Context, order Order) (Reservation, *gate.Refusal, error) {
	var ch *charge
	var made Reservation
	name := shelfName(order.Rule, order.Owner, order.RetryKey)
	stored, err := c.revise(ctx, c.ShelfOf(order.Rule), name, func(r *Reservation) error {
		if r.ID != "" {
			return nil
		}
		if ch == nil {
			ch = c.try(ctx, order, false)
			made = c.reservationFor(order, ch, name)
		}
		if ch.grant.Alone {
			ch.reason, ch.shadow = record.LimitUnavailable, false // a node's own share could not be settled by another
		}
		if !ch.refuses() {
			*r = made
		}
		return nil
	})
	if ch != nil && (errors.Is(err, ErrShelfFull) || err == nil && stored.ID != made.ID) {
		ch.undo()
	}
	switch {
	case err != nil:
		return stored, nil, err
	case stored.ID == "":
		order.Rule.Activity.note(c.Now(), order.Subject, func() string { return order.Subject.Label }, Counts{Refused: 1})
		return stored, ch.refusal(), nil
	case stored.Key != order.Subject.ID() || stored.Amount != order.Amount || stored.Consumer != order.Consumer:
		return stored, nil, ErrOtherOrder
	}
	return stored, nil, nil
}

// reservationFor ends one no later than the limit forgets it, or a caller could save up the amounts of many periods.
func (c *Counting) reservationFor(order Order, ch *charge, name string) Reservation {
	now := c.Now().UTC()
	r := Reservation{
		ID: newReservationID(name, order.Subject.Key), Owner: order.Owner, Limit: order.Rule.Name, Key: order.Subject.ID(), Consumer: order.Consumer,
		State: Open, Expires: now.Add(order.Life), Amount: order.Amount,
	}
	if ch.grant.Undo == nil {
		return r
	}
	remembered := ch.Policy.Memory()
	if r.Charged, r.Stamp = order.Amount, ch.grant.Stamp; ch.Policy.Kind == Quota {
		remembered = ch.grant.Empties
	}
	if r.Lapses = remembered <= order.Life; r.Lapses {
		r.Expires = now.Add(remembered)
	}
	return r
}

// Reservation returns one of an owner's.
func (c *Counting) Reservation(ctx context.Context, rule *Rule, owner, id string) (Reservation, error) {
	r, err := c.revise(ctx, c.ShelfOf(rule), nameIn(id), func(r *Reservation) error { return r.belongs(rule, owner, id) })
	if r.State == Open && !c.Now().Before(r.Expires) {
		r.State = Expired
	}
	return r, err
}

func (r *Reservation) belongs(rule *Rule, owner, id string) error {
	if r.ID == "" || r.ID != id || r.Owner != owner || r.Limit != rule.Name {
		return ErrNoReservation
	}
	return nil
}

// CloseReservation settles or releases a reservation. What requests have drawn stays charged, and so does what is reported, room or no room.
func (c *Counting) CloseReservation(ctx context.Context, rule *Rule, owner, id string, how ReservationState, reported int64) (Reservation, error) {
	var correction int64
	r, err := c.revise(ctx, c.ShelfOf(rule), nameIn(id), func(r *Reservation) error {
		switch correction = 0; {
		case r.belongs(rule, owner, id) != nil:
			return ErrNoReservation
		case r.State == Open || r.State == Expired:
			r.State, r.Reported, r.Closed = how, reported, c.Now().UTC()
			correction = r.recharge()
		case r.State != how || r.Reported != reported:
			return ErrClosed
		}
		return nil
	})
	if err == nil {
		c.correct(rule, r, correction)
	}
	return r, err
}

// recharge brings the charge to what has been used, and returns the difference.
func (r *Reservation) recharge() (by int64) {
	if r.Stamp != 0 {
		by = r.Drawn + r.Reported - r.Charged
		r.Charged += by
	}
	return by
}

// correct does nothing for a rule that is gone, or has been edited into one with other counters.
func (c *Counting) correct(rule *Rule, r Reservation, by int64) {
	if rule == nil || by == 0 || rule.Policy.Kind == Concurrency {
		return
	}
	subject, _ := rule.parseSubject(r.Key) // an id always reads
	if claim, _ := c.Claim(rule, subject); claim.Policy != nil {
		c.StoreOf(rule).Correct(claim, by, r.Stamp)
	}
}

// Expire gives back what is left of the reservations that have run out, and forgets old ones. Call it every few seconds. Any
// number of nodes may. ruleNamed returns nil for a rule that is gone.
func (c *Counting) Expire(ctx context.Context, ruleNamed func(string) *Rule) {
	for _, shelf := range []Shelf{&c.OwnShelf, c.SharedShelf} {
		if shelf == nil {
			continue
		}
		names, _ := shelf.Due(ctx, c.Now()) // those of a shelf that is failing wait
		for _, name := range names {
			c.expire(ctx, shelf, name, ruleNamed)
		}
	}
}

func (c *Counting) expire(ctx context.Context, shelf Shelf, name string, ruleNamed func(string) *Rule) {
	var correction int64
	r, err := c.revise(ctx, shelf, name, func(r *Reservation) error {
		switch correction = 0; {
		case r.ID == "":
			r.State = Released // any change removes what is left of one that the store has lost
		case c.Now().Before(r.due()):
		case r.State == Open:
			if r.State = Expired; !r.Lapses || r.Drawn > r.Charged {
				correction = r.recharge()
			}
		default:
			r.ID = ""
		}
		return nil
	})
	if err == nil {
		c.correct(ruleNamed(r.Limit), r, correction)
	}
}
