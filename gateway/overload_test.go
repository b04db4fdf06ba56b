package gateway

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/telemetry/events"
)

// bench is a gateway and its upstream, in simulated time. The upstream has one worker.
type bench struct {
	gateway *Gateway
	proxy.Forwarder
	records
	work   time.Duration
	worker chan struct{}

	mu sync.Mutex // guards records and the fields below
	// arrived has the targets that reached the upstream, in order.
	arrived  []string
	shedding []bool
}

func newBench(t *testing.T, work time.Duration, settings string) *bench {
	b := &bench{work: work, worker: make(chan struct{}, 1)}
	b.gateway = serving(t, settings, b, b, time.Now)
	return b
}

func (b *bench) Forward(w http.ResponseWriter, r *http.Request, call *proxy.Call) proxy.Outcome {
	b.mu.Lock()
	b.arrived = append(b.arrived, r.RequestURI)
	b.mu.Unlock()
	start := time.Now()
	b.worker <- struct{}{}
	<-time.After(b.work)
	<-b.worker
	result := gate.Result{Status: http.StatusOK, Sent: true, Latency: time.Since(start)}
	call.Hooks.EditReply(result, w.Header())
	result.EndedBy = record.Upstream
	return proxy.Outcome{Result: result, Replied: true}
}

func (b *bench) Report(rec *record.Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.records.Report(rec)
}

func (b *bench) Announce(change events.Change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if shed, ok := change.(events.ShedChanged); ok {
		b.shedding = append(b.shedding, shed.Shedding)
	}
}

// send returns once the request is waiting, or has ended.
func (b *bench) send(callers *sync.WaitGroup, target, key string) {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	r.Header.Set("X-Api-Key", key)
	callers.Go(func() { b.gateway.Site(0).ServeHTTP(httptest.NewRecorder(), r) })
	synctest.Wait()
}

func TestAPoolsQueueGoesByTheRoutesPriorityAndThenTheConsumers(t *testing.T) {
	const plain, favoured = "plain-0123456789abcdef", "favoured-0123456789abcdef"
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, time.Millisecond, `
consumers: { plain: { keys: [`+plain+`] }, favoured: { keys: [`+favoured+`], priority: critical } }
upstreams:
  search: { endpoints: [127.0.0.1:3000], shed: { pool: shop, max: 1 } }
  checkout: { endpoints: [127.0.0.1:3001], shed: { pool: shop, max: 1 } }
routes:
  search: { match: { prefix: /search }, upstream: search, auth: api_key, priority: low }
  checkout: { match: { prefix: /checkout }, upstream: checkout, auth: api_key, priority: high }
`)
		var callers sync.WaitGroup
		b.send(&callers, "/search/first", plain)
		b.send(&callers, "/search/plain", plain)
		b.send(&callers, "/search/favoured", favoured)
		b.send(&callers, "/checkout/plain", plain)
		b.send(&callers, "/checkout/favoured", favoured)
		callers.Wait()
		if want := []string{"/search/first", "/checkout/favoured", "/checkout/plain", "/search/favoured", "/search/plain"}; !slices.Equal(b.arrived, want) {
			t.Errorf("got %v, want %v", b.arrived, want)
		}
	})
}

func TestTheRoutesTimeoutEndsTheWaitInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, time.Second, file("", "shed: { max: 1 }", "timeout: 100ms"))
		var callers sync.WaitGroup
		b.send(&callers, "/first", "")
		b.send(&callers, "/second", "")
		callers.Wait()
		got := b.records[0]
		if got.Reason != record.Overloaded || got.Duration != record.Millis(100*time.Millisecond) || got.Verdicts[0].Cause != "no place came free in time" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestALearnedLimitOutlivesAnEditAndItsEndIsAnnouncedWithoutTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, 20*time.Millisecond, file("", "shed: adaptive", ""))
		var callers sync.WaitGroup
		for _, gap := range []time.Duration{40 * time.Millisecond, 5 * time.Millisecond} {
			for range 500 {
				b.send(&callers, "/", "")
				<-time.After(gap)
			}
		}
		callers.Wait()
		learned := *b.gateway.Status().Upstreams[0].Shed
		commit(t, b.gateway, file("", "shed: { on_429: true }", "timeout: 5s"))
		if got := *b.gateway.Status().Upstreams[0].Shed; !learned.Shedding || got != learned {
			t.Errorf("%+v became %+v", learned, got)
		}
		<-time.After(time.Minute)
		if b.gateway.Tick(); !slices.Equal(b.shedding, []bool{true, false}) {
			t.Errorf("announced %v", b.shedding)
		}
	})
}
