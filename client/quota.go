package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Quota makes the quota calls of a gateway's admin API. All of them are safe to repeat, and are repeated as [Transport] does.
type Quota struct {
	// URL is that of the admin listener, such as http://127.0.0.1:9901. Token needs the role reporter.
	URL, Token string
	// Client makes the calls. If nil, it is one on a [Transport] that all such Quotas share, so Reserve waits up to a minute for room.
	Client *http.Client
}

var defaultClient = &http.Client{Transport: &Transport{}}

// Ask is an amount of one of a limit's counters.
type Ask struct {
	Limit string `json:"-"`
	// Key is the values of the limit's key, separated by commas, and Tier the caller's if the settings do not say.
	Key  string `json:"key,omitempty"`
	Tier string `json:"tier,omitempty"`
	// Amount is in the limit's unit. If zero, it is 1.
	Amount float64 `json:"amount,omitempty"`
}

// Answer says whether an amount could be reserved now.
type Answer struct {
	Allowed bool
	// Reason says why not. RetryAfter is zero if waiting will not help.
	Reason     string
	RetryAfter time.Duration
	// Left is nil for a key that is unlimited, and where it is not known.
	Left *float64
}

// Order asks for a reservation.
type Order struct {
	Ask
	// IdempotencyKey gets the same reservation each time, so a job that is restarted can find its own. If empty, it is random.
	IdempotencyKey string
	// Consumer, if set, is the only one whose requests may draw on the reservation.
	Consumer string
	// For is how long it lasts. If zero, it is 15 minutes.
	For time.Duration
}

// Reservation is quota that has been charged ahead of its use. Its amounts are in the limit's unit.
type Reservation struct {
	ID, Limit string
	// State is open, expired, settled or released.
	State   string
	Expires time.Time
	// Drawn is what requests that named it have used, and Reported what it was settled with.
	Amount, Drawn, Reported float64
}

// Error is a call that the gateway turned down.
type Error struct {
	Status int
	// Reason is a stable word, such as quota_exhausted, and Rule the limit or the setting that it follows from.
	Reason, Rule, Detail string
	// RetryAfter is zero if waiting will not help.
	RetryAfter time.Duration `json:"-"`
}

func (e *Error) Error() string {
	return fmt.Sprintf("tidegate: %d %s: %s", e.Status, e.Reason, e.Detail)
}

// Check charges nothing.
func (q *Quota) Check(ctx context.Context, ask Ask) (Answer, error) {
	var answer struct {
		Answer
		Millis float64 `json:"retry_after_ms"`
	}
	err := q.call(ctx, http.MethodPost, ask.Limit, "/check", ask, &answer)
	answer.RetryAfter = time.Duration(answer.Millis * float64(time.Millisecond))
	return answer.Answer, err
}

// Reserve charges an amount. If there is no room for it, the error is an [*Error] with the status 429.
func (q *Quota) Reserve(ctx context.Context, order Order) (r Reservation, err error) {
	body := struct {
		Ask
		IdempotencyKey string `json:"idempotency_key"`
		Consumer       string `json:"consumer,omitempty"`
		For            string `json:"for,omitempty"`
	}{Ask: order.Ask, IdempotencyKey: cmp.Or(order.IdempotencyKey, rand.Text()), Consumer: order.Consumer}
	if order.For != 0 {
		body.For = fmt.Sprintf("%dms", order.For.Milliseconds())
	}
	err = q.call(ctx, http.MethodPost, order.Limit, "/reservations", body, &r)
	return r, err
}

// Get returns how a reservation stands now.
func (q *Quota) Get(ctx context.Context, reservation Reservation) (Reservation, error) {
	return q.about(ctx, http.MethodGet, reservation, "", nil)
}

// Settle leaves charged what requests have drawn, and what was used besides them. That may be more than was reserved.
func (q *Quota) Settle(ctx context.Context, reservation Reservation, usedBesides float64) (Reservation, error) {
	return q.about(ctx, http.MethodPost, reservation, "/settle", map[string]float64{"used": usedBesides})
}

// Release gives back all that requests have not drawn.
func (q *Quota) Release(ctx context.Context, reservation Reservation) (Reservation, error) {
	return q.about(ctx, http.MethodPost, reservation, "/release", nil)
}

func (q *Quota) about(ctx context.Context, method string, reservation Reservation, action string, body any) (Reservation, error) {
	var after Reservation
	err := q.call(ctx, method, reservation.Limit, "/reservations/"+url.PathEscape(reservation.ID)+action, body, &after)
	return after, err
}

func (q *Quota) call(ctx context.Context, method, limit, path string, body, into any) (err error) {
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return err
		}
	}
	// One order's refusal must not hold back any other call, least of all the release that would make room for it.
	ctx = context.WithValue(ctx, scopeKey{}, limit+path+string(text))
	r, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(q.URL, "/")+"/api/v1/limits/"+url.PathEscape(limit)+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	// An Idempotency-Key without a value marks the call as safe to repeat, and is not sent.
	r.Header = http.Header{"Authorization": {"Bearer " + q.Token}, "Content-Type": {"application/json"}, "Idempotency-Key": {}}
	res, err := cmp.Or(q.Client, defaultClient).Do(r)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	const longest = 1 << 20
	answer := json.NewDecoder(io.LimitReader(res.Body, longest))
	if res.StatusCode == http.StatusOK {
		return answer.Decode(into)
	}
	refusal := &Error{Detail: http.StatusText(res.StatusCode)}
	_ = answer.Decode(refusal) // a proxy's own page leaves the status to speak
	refusal.Status, refusal.RetryAfter = res.StatusCode, retryAfter(res.Header)
	return refusal
}
