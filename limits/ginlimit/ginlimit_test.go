package ginlimit_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/tidegate/tidegate/limits/ginlimit"
)

func start(t *testing.T, rules string) *ginlimit.Limiter {
	t.Helper()
	limiter, err := ginlimit.New(rules)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(limiter.Close)
	return limiter
}

// inBothForms runs a test in a bubble, with what puts a limiter before a handler.
func inBothForms(t *testing.T, test func(t *testing.T, wrap func(*ginlimit.Limiter, http.HandlerFunc) http.Handler)) {
	gin.SetMode(gin.ReleaseMode)
	for name, wrap := range map[string]func(*ginlimit.Limiter, http.HandlerFunc) http.Handler{
		"plain": func(l *ginlimit.Limiter, h http.HandlerFunc) http.Handler { return l.Handler(h) },
		"gin": func(l *ginlimit.Limiter, h http.HandlerFunc) http.Handler {
			router := gin.New()
			router.Any("/*rest", l.Gin(), gin.WrapF(h))
			return router
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, wrap) }) })
	}
}

func nothing(http.ResponseWriter, *http.Request) {}

func TestRulesAreReplacedWithoutLosingACount(t *testing.T) {
	limiter := start(t, "limits: { a: { rate: 2/h } }")
	service := limiter.Handler(http.HandlerFunc(nothing), "a")
	get(service, "/")
	for rules, want := range map[string]string{
		"limits:\n  a: { rate: 2/fortnight }": "rules:2:", "limits: { b: { rate: 1/s } }": `"a" is gone`, "fleet: other": "cannot change",
		"routes: {}": `unknown key "routes"`, "limits: { a: { rate: 1/s, unit: tokens } }": "only by the gateway",
	} {
		if err := limiter.Update(rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", rules, err, want)
		}
	}
	if err := limiter.Update("limits: { a: { rate: 3/h } }"); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(get(service, "/").Code, get(service, "/").Code, get(service, "/").Code); got != "200 200 429" {
		t.Error(got)
	}
}

func TestOnlyATrustedProxyIsBelieved(t *testing.T) {
	const rules = "consumers: { acme: { tier: gold } }\nlimits: { a: { key: [consumer, ip], rate: 1/h, tiers: { gold: { rate: 2/h } } } }\n"
	for trust, want := range map[string]string{"": "200 429 429 429", "trusted_proxies: [192.0.2.1]": "200 200 429 200"} {
		service := start(t, rules+trust).Handler(http.HandlerFunc(nothing))
		from := func(address string) int {
			return get(service, "/", "X-Consumer", "acme", "X-Forwarded-For", address).Code
		}
		if got := fmt.Sprint(from("10.0.0.1"), from("10.0.0.1"), from("10.0.0.1"), from("10.0.0.2")); got != want {
			t.Errorf("with %q: %s, want %s", trust, got, want)
		}
	}
}

func TestAPanicFreesTheRequestsPlaces(t *testing.T) {
	inBothForms(t, func(t *testing.T, wrap func(*ginlimit.Limiter, http.HandlerFunc) http.Handler) {
		service, panics := wrap(start(t, "{ shed: { max: 1 }, limits: { a: { concurrency: 1 } } }"), func(http.ResponseWriter, *http.Request) { panic("bug") }), 0
		for range 3 {
			func() {
				defer func() {
					if recover() != nil {
						panics++
					}
				}()
				get(service, "/")
			}()
		}
		if panics != 3 {
			t.Errorf("%d of 3 reached the handler", panics)
		}
	})
}

func TestAStreamKeepsItsPlaceInALimitAndNotInTheShedder(t *testing.T) {
	inBothForms(t, func(t *testing.T, wrap func(*ginlimit.Limiter, http.HandlerFunc) http.Handler) {
		service := wrap(start(t, "{ shed: { max: 1 }, limits: { a: { concurrency: 2 } } }"), func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).Flush()
			time.Sleep(time.Minute)
		})
		var streams sync.WaitGroup
		for range 2 {
			streams.Go(func() { get(service, "/") })
			time.Sleep(5 * time.Second)
		}
		if reply := get(service, "/"); reply.Header().Get("X-Tidegate-Reason") != "concurrency_limited" {
			t.Errorf("%d %s", reply.Code, reply.Body)
		}
		streams.Wait()
	})
}

func TestOneRequestTakesOnePlaceInTheShedder(t *testing.T) {
	limiter := start(t, "shed: { max: 1 }")
	if reply := get(limiter.Handler(limiter.Handler(http.HandlerFunc(nothing))), "/"); reply.Code != http.StatusOK {
		t.Errorf("%d %s", reply.Code, reply.Body)
	}
}

func TestAServiceAtThreeTimesItsCapacityStaysUseful(t *testing.T) {
	inBothForms(t, func(t *testing.T, wrap func(*ginlimit.Limiter, http.HandlerFunc) http.Handler) {
		const work, capacity, seconds = 20 * time.Millisecond, 200, 8
		workers := make(chan struct{}, 4)
		service := wrap(start(t, "shed: adaptive"), func(http.ResponseWriter, *http.Request) {
			workers <- struct{}{}
			time.Sleep(work)
			<-workers
		})
		var inTime atomic.Int64
		var callers sync.WaitGroup
		for n := range 3 * capacity * seconds {
			callers.Go(func() {
				if began := time.Now(); get(service, "/").Code == http.StatusOK && time.Since(began) < time.Second && n >= 3*capacity*seconds/2 {
					inTime.Add(1)
				}
			})
			time.Sleep(time.Second / (3 * capacity))
		}
		if callers.Wait(); inTime.Load() < capacity*seconds/2*9/10 {
			t.Errorf("%d were served in time, of a capacity of %d", inTime.Load(), capacity*seconds/2)
		}
	})
}
