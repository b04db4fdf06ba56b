package demo

import (
	"crypto/rand"
	"encoding/json"
	chance "math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/canary"
)

const (
	// The database answers at most databaseWorkers/queryTime queries a second: 160.
	databaseWorkers = 4
	queryTime       = 25 * time.Millisecond
	databaseQueue   = 2 * crowdInFlight
)

// shop is the services behind the gateway. They know nothing of it.
type shop struct {
	servers      []*http.Server
	paymentsDown atomic.Bool
}

// openShop gives listen each service's address in Settings. The provider's keys end in secret.
func openShop(listen func(address string) (net.Listener, error), secret string) (*shop, error) {
	s, database := &shop{}, database()
	for address, service := range map[string]http.Handler{
		stableAddress:     catalog("stable", "compass", "lantern", "rope"),
		candidateAddress:  catalog("v2", "compass", "lantern", "rope", "tide clock"),
		searchAddress:     database,
		checkoutAddress:   database,
		reviewsAddress:    reviews(0),
		badReviewsAddress: reviews(0.1),
		basketAddress:     basket(),
		newBasketAddress:  basket(),
		paymentsAddress:   payments(&s.paymentsDown),
		providerAddress:   &provider{now: time.Now, secret: secret},
	} {
		listener, err := listen(address)
		if err != nil {
			s.close()
			return nil, err
		}
		server := &http.Server{Handler: service, ReadHeaderTimeout: requestTimeout}
		s.servers = append(s.servers, server)
		// A service that stops serving shows in the account as failed requests.
		go func() { _ = server.Serve(listener) }()
	}
	return s, nil
}

func (s *shop) close() {
	for _, server := range s.servers {
		_ = server.Close()
	}
}

func catalog(release string, products ...string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/products", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{"release": release, "products": products})
	})
	mux.HandleFunc("/coupon", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{"coupon": "TIDE-" + rand.Text()[:6]})
	})
	return mux
}

// database is behind both search and checkout. It has a few workers and a queue, so more traffic than it can take
// makes every reply slow.
func database() http.Handler {
	places, workers := make(chan struct{}, databaseWorkers+databaseQueue), make(chan struct{}, databaseWorkers)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived := time.Now()
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
		default:
			reply(w, http.StatusServiceUnavailable, map[string]any{"error": "the queue is full"})
			return
		}
		select {
		case workers <- struct{}{}:
			defer func() { <-workers }()
		case <-r.Context().Done():
			return
		}
		queued := time.Since(arrived)
		time.Sleep(queryTime)
		reply(w, http.StatusOK, map[string]any{"query": r.URL.RequestURI(), "queued_ms": queued.Milliseconds()})
	})
}

func payments(down *atomic.Bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			reply(w, http.StatusInternalServerError, map[string]any{"error": "the bank does not answer"})
			return
		}
		reply(w, http.StatusOK, map[string]any{"receipt": rand.Text()[:10]})
	})
}

func reviews(errorRate float64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if chance.Float64() < errorRate {
			reply(w, http.StatusInternalServerError, map[string]any{"error": "a review has no author"})
			return
		}
		reply(w, http.StatusOK, map[string]any{"stars": 4.5})
	})
}

// basket plays the shoppers too: more of those who are shown the green button order.
func basket() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ordering := 0.2
		if strings.Contains(r.Header.Get(canary.GroupHeader), "button=green") {
			ordering = 0.3
		}
		if chance.Float64() >= ordering {
			reply(w, http.StatusOK, map[string]any{"ordered": false})
			return
		}
		w.Header().Set("X-Order-Total", strconv.Itoa(10+chance.IntN(40)))
		reply(w, http.StatusCreated, map[string]any{"ordered": true})
	})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has left
}
