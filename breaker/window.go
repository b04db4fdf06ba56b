package breaker

import (
	"errors"
	"time"

	"github.com/sony/gobreaker/v2"
)

const windowBuckets = 10

var errCounted = errors.New("counted")

// window is the rolling counts of a closed breaker. gobreaker keeps them, in a circuit for failures and one for slow
// requests, neither of which ever opens: it knows only one kind of failure and one length of pause. It is told about a
// request only once the result is known, since it drops results that were admitted more than a window ago, which would
// hide every timeout.
type window struct {
	failures, slow *gobreaker.CircuitBreaker[struct{}]
}

func newWindow(length time.Duration) window {
	circuit := func() *gobreaker.CircuitBreaker[struct{}] {
		return gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
			Interval: length, BucketPeriod: length / windowBuckets, ReadyToTrip: func(gobreaker.Counts) bool { return false },
		})
	}
	return window{circuit(), circuit()}
}

func (w window) add(failed, slow bool) Evidence {
	all := count(w.failures, failed)
	e := Evidence{Requests: all.TotalSuccesses + all.TotalFailures, Failures: all.TotalFailures}
	// Only a failed or slow request can open the breaker, so the others need not bring the slow ones up to date.
	if failed || slow {
		e.Slow = count(w.slow, slow).TotalFailures
	}
	return e
}

func count(circuit *gobreaker.CircuitBreaker[struct{}], counted bool) gobreaker.Counts {
	_, _ = circuit.Execute(func() (_ struct{}, err error) { // it is always closed
		if counted {
			err = errCounted
		}
		return struct{}{}, err
	})
	return circuit.Counts()
}
