package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

const asJob, asOtherJob = "Authorization: Bearer token-of-the-job", "Authorization: Bearer token-of-another-job"

func quotaSettings(app *harness.Upstream) string {
	return fmt.Sprintf(`listen: 127.0.0.1:0
admin:
  listen: 127.0.0.1:0
  token: %s
  tokens: { job: { token: token-of-the-job, role: reporter }, other: { token: token-of-another-job, role: reporter } }
consumers: { acme: { keys: [key-of-acme] }, rival: { keys: [key-of-rival] } }
limits:
  monthly: { scope: global, key: consumer, quota: 50, %s }
  places: { concurrency: 1 }
`, harness.AdminToken, distantMonth()) + strings.Replace(allTo(app.URL), "upstream: app", "upstream: app, auth: api_key, limits: [monthly]", 1)
}

type reservation struct {
	ID, State string
	Drawn     int
}

func quotaCall(t *testing.T, node *harness.Node, path, body string) (r reservation) {
	t.Helper()
	reply := node.Call(http.MethodPost, "/limits/monthly/reservations"+path, body, asJob)
	expect(t, "the status of "+reply.Body, reply.Status, http.StatusOK)
	reply.Decode(t, &r)
	return r
}

func TestAReservationHoldsAcrossNodesOnRedis(t *testing.T) {
	t.Parallel()
	redis, app := harness.StartRedis(t), harness.StartUpstream(t, "app")
	nodes := []*harness.Node{startOnRedis(t, quotaSettings(app)+patientRedis(redis)), startOnRedis(t, quotaSettings(app)+patientRedis(redis))}
	const order = `{"key": "acme", "amount": 50, "idempotency_key": "export"}`
	made := quotaCall(t, nodes[0], "", order)
	expect(t, "the repeat's id", quotaCall(t, nodes[1], "", order).ID, made.ID)
	naming := "X-Tidegate-Reservation: " + made.ID
	expect(t, "a request without it", nodes[1].Get("/", "X-Api-Key: key-of-acme").Status, http.StatusTooManyRequests)
	expect(t, "what the upstream sees of it", nodes[1].Get("/", "X-Api-Key: key-of-rival", naming).Echo(t).Header.Get("X-Tidegate-Reservation"), "")
	expect(t, "what the rival has used", limitUsed(t, nodes[0], "monthly", "rival"), "1")

	var passed atomic.Int64
	var callers sync.WaitGroup
	for n := range 30 {
		callers.Go(func() {
			if reply, _ := nodes[n%2].Try(http.MethodGet, "/", "", "X-Api-Key: key-of-acme", naming); reply.Status == http.StatusOK {
				passed.Add(1)
			}
		})
	}
	callers.Wait()
	expect(t, "the requests that it paid for", passed.Load(), 30)
	expect(t, "another token's release", nodes[1].Call(http.MethodPost, "/limits/monthly/reservations/"+made.ID+"/release", "", asOtherJob).Status, http.StatusNotFound)
	for _, node := range nodes {
		expect(t, "the settlement", quotaCall(t, node, "/"+made.ID+"/settle", `{"used": 5}`), reservation{made.ID, "settled", 30})
	}
	expect(t, "what is used", limitUsed(t, nodes[0], "monthly", "acme"), "35")

	quotaCall(t, nodes[0], "", `{"key": "acme", "amount": 15, "idempotency_key": "brief", "for": "100ms"}`)
	nodes[0].Kill()
	awaitLimitUsed(t, nodes[1], "monthly", "acme", "35")
	redis.Kill()
	awaitRedis(t, nodes[1], false)
	expect(t, "a reservation without Redis", nodes[1].Call(http.MethodPost, "/limits/monthly/reservations", order, asJob).Status, http.StatusServiceUnavailable)
	expect(t, "a request without Redis", nodes[1].Get("/", "X-Api-Key: key-of-acme", naming).Status, http.StatusOK)
}

func TestAReservationSurvivesARestart(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, quotaSettings(harness.StartUpstream(t, "app")))
	made := quotaCall(t, node, "", `{"key": "acme", "amount": 40, "idempotency_key": "export"}`)
	node.Stop()
	node = harness.NewNode(harness.StartFile(t, node.File))
	expect(t, "what is used", limitUsed(t, node, "monthly", "acme"), "40")
	quotaCall(t, node, "/"+made.ID+"/release", "")
	expect(t, "what is used after the release", limitUsed(t, node, "monthly", "acme"), "0")

	for call, want := range map[string]string{
		`monthly/reservations {"key": "acme"}`: "idempotency_key", `monthly/check {"amount": 1}`: "say which", `monthly/check {"key": "acme", "amount": 0.5}`: "whole number",
		`places/check {}`: "nothing of it can be reserved", `nothing/check {}`: "no limit is named", `monthly/reservations {"key": "acme", "idempotency_key": "a", "for": "2d"}`: "up to 24h",
		`monthly/reservations {"key": "acme", "idempotency_key": "export"}`: "has been used for another", `monthly/reset {"key": "acme"}`: "needs admin",
	} {
		path, body, _ := strings.Cut(call, " ")
		expectContains(t, call, node.Call(http.MethodPost, "/limits/"+path, body, asJob).Body, want)
	}
}
