//go:build !race

package shed

import (
	"container/heap"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// world is a service with fixed workers and an unbounded queue, which keeps working for callers who have
// left, behind a shedder, in simulated time.
type world struct {
	workers int
	// service and rate give the work of a request and the arrivals a second, at a time since the start.
	service  func(at time.Duration, r *rand.Rand) time.Duration
	rate     func(at time.Duration) float64
	patience time.Duration
}

type outcome struct {
	at, latency     time.Duration
	refused, served bool
}

type outcomes []outcome

type ending struct {
	at   time.Duration
	hold gate.Hold
	gate.Result
}

type endings []ending

func (e endings) Len() int           { return len(e) }
func (e endings) Less(i, j int) bool { return e[i].at < e[j].at }
func (e endings) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *endings) Push(x any)        { *e = append(*e, x.(ending)) }
func (e *endings) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (w world) run(seed uint64, length time.Duration) (outcomes, *Shedder) {
	r := rand.New(rand.NewPCG(seed, 1))
	origin := time.Unix(1_800_000_000, 0).Add(time.Duration(r.Int64N(int64(probeEvery))))
	var now time.Duration
	shedder := New("service", func() time.Time { return origin.Add(now) }, func(Status) {})
	freeAt := make([]time.Duration, w.workers)
	var pending endings
	var all outcomes
	req := &gate.Request{Record: &record.Record{}}
	for arrival := time.Duration(0); arrival < length; arrival += time.Duration(r.ExpFloat64() / w.rate(arrival) * 1e9) {
		for len(pending) > 0 && pending[0].at <= arrival {
			end := heap.Pop(&pending).(ending)
			now = end.at
			end.hold.Done(end.Result)
		}
		now = arrival
		req.Record.Verdicts = req.Record.Verdicts[:0]
		hold, refusal := shedder.Admit(context.Background(), req)
		if refusal != nil {
			all = append(all, outcome{at: now, refused: true})
			continue
		}
		worker := slices.Index(freeAt, slices.Min(freeAt))
		freeAt[worker] = max(freeAt[worker], now) + w.service(now, r)
		result := gate.Result{Sent: true, Status: 200, Latency: freeAt[worker] - now}
		if result.Latency > w.patience {
			result = gate.Result{Sent: true, Latency: w.patience, EndedBy: record.Client}
		}
		heap.Push(&pending, ending{at: now + result.Latency, hold: hold, Result: result})
		all = append(all, outcome{at: now, latency: result.Latency, served: result.Status == 200})
	}
	return all, shedder
}

func (o outcomes) between(from, to time.Duration) outcomes {
	return slices.DeleteFunc(slices.Clone(o), func(x outcome) bool { return x.at < from || x.at >= to })
}

func (o outcomes) count() (served, refused int) {
	for _, x := range o {
		if x.served {
			served++
		}
		if x.refused {
			refused++
		}
	}
	return served, refused
}

func (o outcomes) admittedP99() time.Duration {
	var latencies []time.Duration
	for _, x := range o {
		if !x.refused {
			latencies = append(latencies, x.latency)
		}
	}
	slices.Sort(latencies)
	return latencies[len(latencies)*99/100]
}

// around gives log-normal service times with that mean.
func around(mean time.Duration, sigma float64) func(time.Duration, *rand.Rand) time.Duration {
	return func(_ time.Duration, r *rand.Rand) time.Duration {
		return time.Duration(float64(mean) * math.Exp(sigma*r.NormFloat64()-sigma*sigma/2))
	}
}

func steady(rate float64) func(time.Duration) float64 {
	return func(time.Duration) float64 { return rate }
}
