package limits

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash/crc32"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/selector"
)

// ReservationState says whether a reservation can still be drawn on.
type ReservationState string

// The states. One that has expired can still be settled.
const (
	Open     ReservationState = "open"
	Expired  ReservationState = "expired"
	Settled  ReservationState = "settled"
	Released ReservationState = "released"
)

// A reservation is remembered for so long after it has expired or been closed, which is how long a call is safe to repeat.
const keptExpired, keptClosed = time.Hour, 10 * time.Minute

// Reservation is part of a limit that has been charged ahead of its use. Its JSON is a stored format.
type Reservation struct {
	// ID is the name on the shelf, a secret, and a seal of the counter, separated by dots.
	ID      string           `json:"id"`
	Owner   string           `json:"owner"`
	Limit   string           `json:"limit"`
	Key     string           `json:"key"`
	State   ReservationState `json:"state"`
	Expires time.Time        `json:"expires"`
	// Closed is when it was settled or released.
	Closed time.Time `json:"closed,omitzero"`
	// Consumer, if set, is the only one whose requests may draw on it.
	Consumer string `json:"consumer,omitempty"`
	// Drawn is what requests have used of Amount, and Reported what its owner has used elsewhere.
	Amount   int64 `json:"amount"`
	Drawn    int64 `json:"drawn"`
	Reported int64 `json:"reported"`
	// Charged is what the counter has of it, under Stamp. A reservation without a stamp was never counted.
	Charged int64 `json:"charged"`
	Stamp   int64 `json:"stamp"`
	// Lapses is set if the limit forgets the charge as the reservation expires, so that there is nothing to give back.
	Lapses bool `json:"lapses,omitempty"`
}

// shelfName is the same for each repeat of an owner's call.
func shelfName(rule *Rule, owner, retryKey string) string {
	key := selector.NewKey(rule.namespace, owner, retryKey)
	return hex.EncodeToString(key[:12])
}

func newReservationID(name string, counter selector.Key) string {
	return sealed(name+"."+strings.ToLower(rand.Text()), counter)
}

// sealed lets a node tell which of a request's counters an id is for, without asking the shelf.
func sealed(start string, counter selector.Key) string {
	seal := selector.NewKey(start, string(counter[:]))
	return start + "." + hex.EncodeToString(seal[:4])
}

func isFor(id string, counter selector.Key) bool {
	end := strings.LastIndexByte(id, '.')
	return end > 0 && sealed(id[:end], counter) == id
}

func nameIn(id string) string {
	name, _, _ := strings.Cut(id, ".")
	return name
}

func (r *Reservation) due() time.Time {
	switch r.State {
	case Open:
		return r.Expires
	case Expired:
		return r.Expires.Add(keptExpired)
	}
	return r.Closed.Add(keptClosed)
}

var errContended = errors.New("the reservation is being changed by too many at once")

// revise has a reservation edited until nobody else has changed it meanwhile. edit is given one without an id if there is
// none, and removes one by taking its id away. An error of its own leaves the shelf as it is.
func (c *Counting) revise(ctx context.Context, shelf Shelf, name string, edit func(*Reservation) error) (r Reservation, err error) {
	const tries = 16
	// A node's requests take turns, so only other nodes can get in the way.
	turn := &c.revising[crc32.ChecksumIEEE([]byte(name))%uint32(len(c.revising))]
	turn.Lock()
	defer turn.Unlock()
	for range tries {
		old, err := shelf.Get(ctx, name)
		if err != nil {
			return Reservation{}, err
		}
		if r = (Reservation{}); json.Unmarshal([]byte(old), &r) != nil {
			r = Reservation{} // there is none, or it is damaged and its charge stands
		}
		before := r
		if err := edit(&r); err != nil || r == before {
			return r, err
		}
		var next []byte
		if r.ID != "" {
			next, _ = json.Marshal(r) // text, numbers and times always encode
		}
		if swapped, err := shelf.Swap(ctx, name, old, string(next), r.due()); swapped || err != nil {
			return r, err
		}
	}
	return r, errContended
}
