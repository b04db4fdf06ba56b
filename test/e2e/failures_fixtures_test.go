package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// The moods of a moody upstream, besides a status.
const (
	dropping = -1 - iota
	hanging
)

// moody is an upstream that treats every request as the test says, after reading its body. A 200 is an Echo.
type moody struct {
	*httptest.Server
	// mood is for requests, and health for /healthz.
	mood, health atomic.Int64
	// abandoned counts the hanging requests that the gateway has given up.
	requests, checks, abandoned atomic.Int64
}

func startMoody(t *testing.T, mood int64) *moody {
	m := &moody{}
	m.mood.Store(mood)
	m.health.Store(http.StatusOK)
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" {
			m.checks.Add(1)
			w.WriteHeader(int(m.health.Load()))
			return
		}
		mood := m.mood.Load()
		m.requests.Add(1)
		body, _ := io.ReadAll(r.Body)
		switch mood {
		case hanging:
			<-r.Context().Done()
			m.abandoned.Add(1)
			fallthrough
		case dropping:
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(int(mood))
		_ = json.NewEncoder(w).Encode(harness.Echo{Upstream: "moody", Body: string(body)})
	}))
	t.Cleanup(m.kill)
	return m
}

// kill closes the listener and every connection, as the end of a process does.
func (m *moody) kill() { _ = m.Config.Close() }

func awaitCount(t *testing.T, what string, counter *atomic.Int64, count int64) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(count, " ", what), func() bool { return counter.Load() >= count })
}

func deadEndpoint(t *testing.T) string { return "http://" + harness.ReserveAddress(t) }

// failureCase is a route and an upstream of one name, with their keys.
type failureCase struct{ upstream, route string }

// settingsFor returns settings with each route at the path of its name.
func settingsFor(cases map[string]failureCase) string {
	services, routes := "upstreams:\n", "routes:\n"
	for name, c := range cases {
		services += fmt.Sprintf("  %s: { %s }\n", name, c.upstream)
		routes += fmt.Sprintf("  %s: { match: { prefix: /%[1]s }, upstream: %[1]s, %s }\n", name, c.route)
	}
	return services + routes
}

func endpoints(urls ...string) string { return "endpoints: [" + strings.Join(urls, ", ") + "]" }

// attemptsOf returns how each of a request's attempts ended, as in "upstream_broke 503 200".
func attemptsOf(t *testing.T, node *harness.Node, reply harness.Reply) string {
	t.Helper()
	var endings []string
	attempts, _ := node.Logged(t, reply.RequestID())["attempts"].([]any)
	for _, attempt := range attempts {
		ending, replied := attempt.(map[string]any)["status"]
		if !replied {
			ending = attempt.(map[string]any)["reason"]
		}
		endings = append(endings, fmt.Sprint(ending))
	}
	return strings.Join(endings, " ")
}

// standing returns how an upstream's first release stands, as in "closed up down".
func standing(node *harness.Node, upstream string) string {
	for _, u := range node.Status().Upstreams {
		if u.Name == upstream {
			words := u.Releases[0].Breaker
			for _, a := range u.Releases[0].Addresses {
				words += " " + a.Condition
			}
			return strings.TrimSpace(words)
		}
	}
	return ""
}

func awaitStanding(t *testing.T, node *harness.Node, upstream, want string) {
	t.Helper()
	harness.Eventually(t, upstream+" is "+want, func() bool { return standing(node, upstream) == want })
}
