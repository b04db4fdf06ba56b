package limits

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

const daily = "daily: { key: group, quota: 100, per: day }"

func (r route) order(key string, amount int64) Order {
	subject, _ := r.Rules[0].parseSubject("ml")
	return Order{Rule: r.Rules[0], Subject: subject, Owner: "job", RetryKey: key, Amount: amount, Life: 15 * time.Minute}
}

func (r route) reserve(order Order) Reservation {
	r.t.Helper()
	made, refusal, err := r.Reserve(r.t.Context(), order)
	if refusal != nil || err != nil {
		r.t.Fatal(refusal, err)
	}
	return made
}

func (r route) expectUsed(want int64) {
	r.t.Helper()
	if standing, _ := r.Check(r.t.Context(), r.order("", 1)); standing.Used != want {
		r.t.Fatalf("%d are used, want %d", standing.Used, want)
	}
}

func (r route) close(made Reservation, how ReservationState, reported int64) error {
	_, err := r.CloseReservation(r.t.Context(), r.Rules[0], "job", made.ID, how, reported)
	return err
}

func (r route) expire() { r.Expire(r.t.Context(), func(string) *Rule { return r.Rules[0] }) }

func naming(made Reservation, consumer, group string) *gate.Request {
	req := from("Consumer: "+consumer, ReservationHeader+": other, "+made.ID)
	req.Record.Groups = []string{group}
	return req
}

func TestAReservationIsChargedOnceHoweverOftenItIsAskedFor(t *testing.T) {
	r := newRoute(t, daily)
	var repeats sync.WaitGroup
	ids := make([]string, 20)
	for i := range ids {
		repeats.Go(func() { ids[i] = r.reserve(r.order("a", 60)).ID })
	}
	repeats.Wait()
	if r.expectUsed(60); ids[0] != ids[19] {
		t.Errorf("the ids are %q", ids)
	}
	if _, _, err := r.Reserve(t.Context(), r.order("a", 5)); !errors.Is(err, ErrOtherOrder) {
		t.Error(err)
	}
	for amount, want := range map[int64]record.Reason{41: record.QuotaExhausted, 101: record.CostTooHigh} {
		if _, refusal, _ := r.Reserve(t.Context(), r.order("b", amount)); refusal == nil || refusal.Reason != want {
			t.Errorf("%d: %+v", amount, refusal)
		}
	}
	r.reserve(r.order("b", 40))
	r.expectUsed(100)
}

func TestRequestsThatNameAReservationAreNotChargedTwice(t *testing.T) {
	r := newRoute(t, daily)
	made := r.reserve(r.order("a", 3))
	r.reserve(r.order("the rest", 96))
	hold, _ := r.Admit(t.Context(), naming(made, "acme", "ml"))
	hold.Done(gate.Result{})
	for n := range 5 {
		if refusal := r.send(naming(made, "acme", "ml")); (refusal == nil) != (n < 4) {
			t.Errorf("request %d: %+v", n+1, refusal)
		}
	}
	if err := r.close(made, Released, 0); err != nil {
		t.Fatal(err)
	}
	r.expectUsed(100)
}

func TestNobodyCanUseAnothersReservation(t *testing.T) {
	r := newRoute(t, daily)
	order := r.order("a", 100)
	order.Consumer = "acme"
	made := r.reserve(order)
	guessed := Reservation{ID: newReservationID(nameIn(made.ID), order.Subject.Key)}
	if r.send(naming(made, "rival", "ml")) == nil || r.send(naming(guessed, "acme", "ml")) == nil || r.send(naming(made, "acme", "sales")) != nil {
		t.Error("a request was judged by the reservation")
	}
	_, byAnother := r.CloseReservation(t.Context(), order.Rule, "other", made.ID, Released, 0)
	if !errors.Is(byAnother, ErrNoReservation) || !errors.Is(r.close(guessed, Released, 0), ErrNoReservation) {
		t.Error("another closed it")
	}
	if now, _ := r.Reservation(t.Context(), order.Rule, "job", made.ID); now.Drawn != 0 || now.State != Open {
		t.Errorf("%+v", now)
	}
}

func TestSettlingLeavesWhatWasUsed(t *testing.T) {
	for reported, want := range map[int64]int64{0: 1, 20: 21, 150: 151} {
		r := newRoute(t, daily)
		made := r.reserve(r.order("a", 50))
		r.send(naming(made, "acme", "ml"))
		if err := errors.Join(r.close(made, Settled, reported), r.close(made, Settled, reported)); err != nil || !errors.Is(r.close(made, Released, 0), ErrClosed) {
			t.Errorf("settling with %d: %v", reported, err)
		}
		r.expectUsed(want)
	}
}

func TestWhatIsLeftGoesBackAtExpiryAndCanStillBeSettled(t *testing.T) {
	r := newRoute(t, daily)
	made := r.reserve(r.order("a", 50))
	r.send(naming(made, "acme", "ml"))
	r.expire()
	r.expectUsed(50)
	r.Advance(15 * time.Minute)
	r.send(naming(made, "acme", "ml"))
	r.expire()
	r.expectUsed(2)
	if err := r.close(made, Settled, 30); err != nil {
		t.Fatal(err)
	}
	r.expectUsed(32)
	r.Advance(keptClosed)
	if r.expire(); len(r.OwnShelf.items) > 0 {
		t.Errorf("the shelf has %v", r.OwnShelf.items)
	}
}

func TestADamagedReservationIsRemoved(t *testing.T) {
	r := newRoute(t, daily)
	_, _ = r.OwnShelf.Swap(t.Context(), "name", "", "{", r.Now())
	if r.expire(); len(r.OwnShelf.items) > 0 {
		t.Errorf("the shelf has %v", r.OwnShelf.items)
	}
}

func TestARateCannotBeSavedUp(t *testing.T) {
	r := newRoute(t, "minute: { key: group, rate: 100/m }")
	made := r.reserve(r.order("a", 100))
	r.Advance(time.Minute)
	r.expire()
	r.reserve(r.order("b", 100))
	if err := r.close(made, Settled, 100); err != nil || r.send(naming(made, "acme", "ml")) == nil {
		t.Errorf("it outlasted its period: %v", err)
	}
	r.expectUsed(100)
}

func TestAShelfIsSavedWholeAndOnlyWhenChanged(t *testing.T) {
	r, path, writes := newRoute(t, daily), filepath.Join(t.TempDir(), "shelf"), 0
	made := r.reserve(r.order("a", 50))
	write := func(content []byte) error { writes++; return os.WriteFile(path, content, 0o600) }
	if r.OwnShelf.Save(func([]byte) error { return os.ErrPermission }) == nil || errors.Join(r.OwnShelf.Save(write), r.OwnShelf.Save(write)) != nil || writes != 1 {
		t.Fatalf("%d writes", writes)
	}
	next := newRoute(t, daily)
	if err := next.OwnShelf.Restore(path); err != nil || next.reserve(next.order("a", 50)) != made {
		t.Errorf("it was not restored: %v", err)
	}
}
