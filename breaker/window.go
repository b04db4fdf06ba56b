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
	failures, slow *gobreaker.TwoStepCircuitBreaker[struct{}]
}

func newWindow(length time.Duration) window {
	circuit := func() *gobreaker.TwoStepCircuitBreaker[struct{}] {
		return gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
			Interval: length, BucketPeriod: length / windowBuckets, ReadyToTrip: func(gobreaker.Counts) bool { return false },
		})
	}
	return window{circuit(), circuit()}
}

func (w window) add(failed, slow bool) Evidence {
	all := count(w.failures, failed)
	return Evidence{Requests: all.TotalSuccesses + all.TotalFailures, Failures: all.TotalFailures, Slow: count(w.slow, slow).TotalFailures}
}

func count(circuit *gobreaker.TwoStepCircuitBreaker[struct{}], counted bool) gobreaker.Counts {
	done, _ := circuit.Allow() // it is always closed
	if counted {
		done(errCounted)
	} else {
		done(nil)
	}
	return circuit.Counts()
}
