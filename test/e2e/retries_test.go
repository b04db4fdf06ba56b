package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// randomBody returns 64 KiB, which is the most that is kept for a retry.
func randomBody() string {
	var body strings.Builder
	for body.Len() < 64<<10 {
		body.WriteString(rand.Text())
	}
	return body.String()[:64<<10]
}

func TestKillingOneOfTwoEndpointsUnderLoadFailsNoGET(t *testing.T) {
	t.Parallel()
	victim, survivor := startMoody(t, http.StatusOK), harness.StartUpstream(t, "survivor")
	node := harness.StartNode(t, allTo(victim.URL+", "+survivor.URL))
	var stop atomic.Bool
	var served atomic.Int64
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop.Store(true)
	defer survivor.Release()
	call := func(target string) {
		if reply, err := node.Try(http.MethodGet, target, ""); err != nil || reply.Status != http.StatusOK {
			t.Errorf("a GET got %d %s: %v", reply.Status, reply.Body, err)
		}
		served.Add(1)
	}
	for range 4 {
		callers.Go(func() {
			for !stop.Load() {
				call("/")
			}
		})
	}
	awaitCount(t, "requests reach the victim", &victim.requests, 10)

	// It dies with far more in flight than a tenth of the traffic so far.
	victim.mood.Store(hanging)
	before := victim.requests.Load()
	for range 100 {
		callers.Go(func() { call("/hold") })
	}
	awaitCount(t, "requests hang", &victim.requests, before+40)
	victim.kill()
	survivor.Release()
	awaitCount(t, "requests are served", &served, served.Load()+200)
	awaitStanding(t, node, "app", "ejected up")
}

func TestARetryCarriesTheWholeBodyOnceAndNeverRepeatsASentPOST(t *testing.T) {
	t.Parallel()
	app, dropper, busy := harness.StartUpstream(t, "app"), startMoody(t, dropping), startMoody(t, http.StatusServiceUnavailable)
	body, cases := randomBody(), map[string]failureCase{}
	tries := []struct {
		method, first, route, body, attempts string
	}{
		{http.MethodPost, deadEndpoint(t), "", body, "upstream_unreachable 200"},
		{http.MethodPost, deadEndpoint(t), "", body + body, "upstream_unreachable 200"},
		{http.MethodPost, deadEndpoint(t), "retries: 0", body, "upstream_unreachable"},
		{http.MethodPost, dropper.URL, "retries: 2", body, "upstream_broke"},
		{http.MethodPost, dropper.URL, "retries: 2", "", "upstream_broke"},
		{http.MethodPatch, busy.URL, "retries: 2", body, "503"},
		{http.MethodPut, dropper.URL, "", body, "upstream_broke 200"},
		{http.MethodPut, busy.URL, "retries: 2", body, "503 200"},
		{http.MethodPut, busy.URL, "retries: 2", body + "!", "503"},
		{http.MethodGet, busy.URL, "", "", "503"},
		{http.MethodGet, busy.URL, "retries: { count: 1, statuses: [500] }", "", "503"},
	}
	ways := []struct {
		http2   bool
		headers []string
	}{{}, {http2: true}, {headers: []string{"Expect: 100-continue"}}}
	for i, try := range tries {
		for j := range ways {
			cases[fmt.Sprint("r", i, "-", j)] = failureCase{endpoints(try.first, app.URL), try.route}
		}
	}
	node := harness.StartNode(t, settingsFor(cases))
	for j, way := range ways {
		client := harness.Link{Address: node.Address, HTTP2: way.http2}.Client(t)
		for i, try := range tries {
			name, before := fmt.Sprint("r", i, "-", j), app.Requests.Load()
			reply, err := client.Try(try.method, "/"+name, try.body, way.headers...)
			must(t, err)
			expect(t, "the attempts of "+name, attemptsOf(t, node, reply), try.attempts)
			if expect(t, "arrivals of "+name, app.Requests.Load()-before, int64(strings.Count(try.attempts, "200"))); reply.Status == http.StatusOK {
				expect(t, "the body of "+name+" is whole", reply.Echo(t).Body == try.body, true)
			}
		}
	}
}

func TestRetriesStayInsideTheTimeoutAndTheBudgetAndAreChargedOnce(t *testing.T) {
	t.Parallel()
	app, hung, busy := harness.StartUpstream(t, "app"), startMoody(t, hanging), startMoody(t, http.StatusServiceUnavailable)
	dead, neverEjected := deadEndpoint(t), ", eject: off"
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	dns := harness.StartDNS(t)
	dns.Set("app.test", "127.0.0.1")
	node := harness.StartNode(t, dnsAt(silent.LocalAddr().String(), dns.Address)+"limits: { once: { rate: 1/h }, twice: { rate: 2/h }, also: { rate: 1/h } }\n"+settingsFor(map[string]failureCase{
		"slowtry":  {endpoints(hung.URL, app.URL), "retries: { count: 1, timeout: 100ms }"},
		"deadline": {endpoints(hung.URL), "timeout: 300ms, retries: { count: 10, timeout: 200ms }"},
		"upload":   {endpoints(app.URL), "retries: { count: 1, timeout: 1ms }"},
		"spent":    {endpoints(strings.Replace(app.URL, "127.0.0.1", "app.test", 1)), "timeout: 100ms"},
		"storm":    {endpoints(busy.URL), "retries: 1"},
		"free":     {endpoints(dead, app.URL) + neverEjected, ""},
		"charged":  {endpoints(busy.URL), "retries: 2, limits: [twice]"},
		"unsent":   {endpoints(dead), "retries: 2, limits: [once]"},
		"partly":   {endpoints(busy.URL, dead), "retries: 1, limits: [also]"},
	}))
	waitingForDNS := sendAside(t, node, "/spent", "order")
	expect(t, "a try that takes too long", attemptsOf(t, node, node.Get("/slowtry")), "upstream_timeout 200")
	late := node.Get("/deadline")
	expectRefusal(t, late, http.StatusGatewayTimeout, "upstream_timeout", "deadline")
	expect(t, "at most two tries fit", len(strings.Fields(attemptsOf(t, node, late))) <= 2, true)
	expect(t, "a try that none can follow", node.Send(http.MethodPut, "/upload/queue", randomBody()+"!").Status, http.StatusOK)

	expect(t, "three tries each", node.Statuses(3, "/charged"), "503 503 429")
	expect(t, "requests that sent nothing", node.Statuses(3, "/unsent"), "502 502 502")
	expect(t, "a request whose last try sent nothing", node.Statuses(2, "/partly"), "502 429")

	const callers, each = 10, 15
	before, began := busy.requests.Load(), time.Now()
	var storm sync.WaitGroup
	for range callers {
		storm.Go(func() {
			for range each {
				if reply, _ := node.Try(http.MethodGet, "/free", ""); reply.Status != http.StatusOK {
					t.Errorf("a retry that is free got %d", reply.Status)
				}
				reply, _ := node.Try(http.MethodGet, "/storm", "")
				expectContains(t, "the upstream's own reply", reply.Body, "moody")
			}
		})
	}
	storm.Wait()
	// A slower run earns more.
	most := 10*(int64(time.Since(began)/time.Second)+2) + callers*each/10
	if retries := busy.requests.Load() - before - callers*each; retries < 10 || retries > most {
		t.Errorf("%d retries, want from 10 to %d", retries, most)
	} else if retries < callers*each {
		harness.Eventually(t, "the log says why", func() bool { return strings.Contains(node.Stdout.String(), "the retry budget is spent") })
	}

	spent := waitingForDNS()
	expectRefusal(t, spent, http.StatusGatewayTimeout, "upstream_timeout", "spent")
	expect(t, "tries once the time is spent", attemptsOf(t, node, spent), "")
}
