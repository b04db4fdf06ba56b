package limits

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/selector"
)

// ReservationHeader names the reservations that a request is to be paid from, separated by commas.
const ReservationHeader = "X-Tidegate-Reservation"

// reservationIn returns the first of a request's reservations that is for a counter, or "".
func reservationIn(header http.Header, counter selector.Key) string {
	const most = 8
	if len(header[ReservationHeader]) == 0 {
		return ""
	}
	ids := strings.SplitN(strings.Join(header[ReservationHeader], ","), ",", most+1)
	for _, id := range ids[:min(len(ids), most)] {
		if id = strings.TrimSpace(id); isFor(id, counter) {
			return id
		}
	}
	return ""
}

var (
	errNotUsable = errors.New("its reservation is unknown, closed or another's, so it is charged as usual")
	errUsedUp    = errors.New("its reservation is used up, so it is charged as usual")
)

// draw reports whether a request is paid for by the reservation that it names.
func (c *Counting) draw(ctx context.Context, ch *charge, req *gate.Request, onlyLook bool) bool {
	rule, id, cost := ch.rule, ch.reservation, ch.Cost
	// A caller who leaves must not break off a change whose outcome would then be unknown.
	_, err := c.revise(context.WithoutCancel(ctx), c.ShelfOf(rule), nameIn(id), func(r *Reservation) error {
		switch {
		case r.ID != id || r.Key != ch.subject.ID() || r.State != Open || !c.Now().Before(r.Expires) || r.Consumer != "" && r.Consumer != req.Record.Consumer:
			return errNotUsable
		case r.Drawn+cost > r.Amount:
			return errUsedUp
		case !onlyLook:
			r.Drawn += cost
		}
		return nil
	})
	switch {
	case errors.Is(err, errNotUsable), errors.Is(err, errUsedUp):
		ch.remark = err.Error()
	case err != nil:
		ch.remark = "its reservation could not be reached, so it is charged as usual"
	default:
		if ch.remark, ch.judged = "its reservation pays for it", true; !onlyLook {
			ch.grant.Correct = func(by int64) { c.redraw(rule, id, by) }
			ch.grant.Undo = func() { c.redraw(rule, id, -cost) }
		}
	}
	return err == nil
}

// redraw corrects what a request has drawn. If the reservation has ended meanwhile, that goes to the counter at once.
func (c *Counting) redraw(rule *Rule, id string, by int64) {
	var correction int64
	r, err := c.revise(context.Background(), c.ShelfOf(rule), nameIn(id), func(r *Reservation) error {
		if r.ID != id {
			return errNotUsable
		}
		if r.Drawn, correction = r.Drawn+by, 0; r.State != Open && (r.State != Expired || !r.Lapses) {
			correction = r.recharge()
		}
		return nil
	})
	if err == nil {
		c.correct(rule, r, correction)
	}
}
