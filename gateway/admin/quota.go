package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/limits"
)

const usualReservationLife, longestReservationLife = 15 * time.Minute, 24 * time.Hour

// QuotaAsk is an amount of one key's limit.
type QuotaAsk struct {
	KeyParams
	Amount float64 `json:"amount,omitempty" exclusiveMinimum:"0" maximum:"1000000000000" doc:"In the limit's unit, as in the settings. 1 if left out"`
}

// QuotaAnswer says whether an amount could be reserved now.
type QuotaAnswer struct {
	Allowed    bool          `json:"allowed"`
	Reason     record.Reason `json:"reason,omitempty" doc:"Why not"`
	RetryAfter record.Millis `json:"retry_after_ms,omitempty" doc:"Left out if waiting will not help"`
	Left       *float64      `json:"left,omitempty" doc:"In the limit's unit. Left out for a key that is unlimited, and where it is not known"`
}

// ReservationAsk asks for a reservation.
type ReservationAsk struct {
	QuotaAsk
	IdempotencyKey string `json:"idempotency_key" minLength:"1" maxLength:"200" doc:"Any text. A call that repeats it, with the same token, gets the same reservation"`
	Consumer       string `json:"consumer,omitempty" maxLength:"256" doc:"The only consumer whose requests may draw on it. Left out, any request that counts under its key may"`
	For            string `json:"for,omitempty" doc:"How long it lasts, up to 24h. 15m if left out. It ends sooner if the limit's period does"`
}

// Reservation has its amounts in the limit's unit.
type Reservation struct {
	ID       string    `json:"id" doc:"A request that has it in X-Tidegate-Reservation is paid from it"`
	Limit    string    `json:"limit"`
	State    string    `json:"state" enum:"open,expired,settled,released"`
	Expires  time.Time `json:"expires"`
	Amount   float64   `json:"amount"`
	Drawn    float64   `json:"drawn" doc:"What requests that named it have used"`
	Reported float64   `json:"reported" doc:"What it was settled with"`
}

// ReservationParams names a reservation.
type ReservationParams struct {
	LimitParams
	ID string `path:"id" maxLength:"100"`
}

// Settlement closes a reservation.
type Settlement struct {
	Used float64 `json:"used,omitempty" minimum:"0" maximum:"1000000000000" doc:"What was used besides the requests that named it. It may be more than was reserved"`
}

func (s *site) registerQuota() {
	handle(s, operation("check-quota", "POST /limits/{name}/check", auth.Reporter, "Ask whether a key has room for an amount, and charge nothing"),
		func(ctx context.Context, in *struct {
			LimitParams
			Body QuotaAsk
		}) (QuotaAnswer, error) {
			return s.checkQuota(ctx, in.Name, in.Body)
		})

	handle(s, operation("reserve-quota", "POST /limits/{name}/reservations", auth.Reporter, "Charge an amount ahead of its use"),
		func(ctx context.Context, in *struct {
			LimitParams
			Body ReservationAsk
		}) (Reservation, error) {
			return s.reserve(ctx, in.Name, in.Body)
		})

	handle(s, operation("get-reservation", "GET /limits/{name}/reservations/{id}", auth.Reporter, "One of this token's reservations"),
		func(ctx context.Context, in *ReservationParams) (Reservation, error) {
			rule, err := s.limit(in.Name)
			if err != nil {
				return Reservation{}, err
			}
			r, err := s.Gateway.Reservation(ctx, rule, sessionOf(ctx).Name, in.ID)
			return shown(rule, r, err)
		})

	handle(s, operation("settle-reservation", "POST /limits/{name}/reservations/{id}/settle", auth.Reporter, "Correct a reservation's charge to what was used"),
		func(ctx context.Context, in *struct {
			ReservationParams
			Body Settlement
		}) (Reservation, error) {
			return s.closeReservation(ctx, in.ReservationParams, limits.Settled, in.Body.Used)
		})

	handle(s, operation("release-reservation", "POST /limits/{name}/reservations/{id}/release", auth.Reporter, "Give back all of a reservation that requests have not drawn"),
		func(ctx context.Context, in *ReservationParams) (Reservation, error) {
			return s.closeReservation(ctx, *in, limits.Released, 0)
		})
}

func (s *site) order(ctx context.Context, name string, ask QuotaAsk) (order limits.Order, err error) {
	key, err := s.limitKey(name, ask.KeyParams)
	if err != nil {
		return order, err
	}
	if key.rule.Policy.Kind == limits.Concurrency || key.rule.Policy.Capacity == 0 {
		return order, invalid(fmt.Errorf("%s admits %s, so nothing of it can be reserved", name, key.rule.Policy))
	}
	order = limits.Order{Rule: key.rule, Subject: key.Subject, Owner: sessionOf(ctx).Name}
	order.Amount, err = counted(key.rule, cmp.Or(ask.Amount, 1))
	return order, err
}

func (s *site) checkQuota(ctx context.Context, name string, ask QuotaAsk) (answer QuotaAnswer, err error) {
	order, err := s.order(ctx, name, ask)
	if err != nil {
		return answer, err
	}
	standing, refusal := s.Gateway.Check(ctx, order)
	if answer.Allowed = refusal == nil; refusal != nil {
		answer.Reason, answer.RetryAfter = refusal.Reason, record.Millis(refusal.RetryAfter)
	}
	if standing.Limit > 0 {
		answer.Left = new(float64(max(0, standing.Limit-standing.Used)) / order.Rule.Policy.Unit.Scale())
	}
	return answer, nil
}

func (s *site) reserve(ctx context.Context, name string, ask ReservationAsk) (Reservation, error) {
	order, err := s.order(ctx, name, ask.QuotaAsk)
	if err != nil {
		return Reservation{}, err
	}
	life := units.Duration(usualReservationLife)
	if ask.For != "" {
		if err := life.UnmarshalText([]byte(ask.For)); err != nil {
			return Reservation{}, invalid(fmt.Errorf(`"for" %w`, err))
		}
	}
	if order.RetryKey, order.Consumer, order.Life = ask.IdempotencyKey, ask.Consumer, time.Duration(life); order.Life > longestReservationLife {
		return Reservation{}, invalid(errors.New(`"for" is too long; a reservation lasts up to 24h`))
	}
	// A caller who leaves must not leave a charge without its reservation.
	r, refusal, err := s.Gateway.Reserve(context.WithoutCancel(ctx), order)
	if refusal != nil {
		return Reservation{}, refusalProblem(refusal)
	}
	return shown(order.Rule, r, err)
}

func refusalProblem(refusal *gate.Refusal) *Problem {
	meaning := record.Reasons[refusal.Reason]
	p := newProblem(meaning.Status, string(refusal.Reason), meaning.Detail).by(refusal.Rule)
	p.wait = refusal.RetryAfter
	return p
}

func (s *site) closeReservation(ctx context.Context, p ReservationParams, how limits.ReservationState, used float64) (Reservation, error) {
	rule, err := s.limit(p.Name)
	var reported int64
	if err == nil && used > 0 {
		reported, err = counted(rule, max(used, 1/record.InMoney.Scale()))
	}
	if err != nil {
		return Reservation{}, err
	}
	r, err := s.Gateway.CloseReservation(context.WithoutCancel(ctx), rule, sessionOf(ctx).Name, p.ID, how, reported)
	return shown(rule, r, err)
}

func shown(rule *limits.Rule, r limits.Reservation, err error) (Reservation, error) {
	switch {
	case errors.Is(err, limits.ErrNoReservation):
		return Reservation{}, newProblem(http.StatusNotFound, "", err.Error())
	case errors.Is(err, limits.ErrOtherOrder), errors.Is(err, limits.ErrClosed):
		return Reservation{}, newProblem(http.StatusConflict, "", err.Error())
	}
	scale := rule.Policy.Unit.Scale()
	return Reservation{
		ID: r.ID, Limit: r.Limit, State: string(r.State), Expires: r.Expires,
		Amount: float64(r.Amount) / scale, Drawn: float64(r.Drawn) / scale, Reported: float64(r.Reported) / scale,
	}, err
}
