package bench

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

const (
	connections = 64
	// varying, in a path or a header, stands for a number that changes with each request.
	varying = "{n}"
)

// traffic is requests that each connection sends one after another. The zero value is a GET of / that gets a small reply.
type traffic struct {
	path, body string
	headers    []string
	// values is how many numbers varying goes through, over HTTP/1.1.
	values int
	// refused expects 429 instead of 200, over HTTP/1.1.
	refused   bool
	replySize int
	http2     bool
	tls       *tls.Config
}

func (t traffic) target() string { return cmp.Or(t.path, "/") }

func (t traffic) size() int { return cmp.Or(t.replySize, smallReply) }

func (t traffic) method() string {
	if t.body != "" {
		return http.MethodPost
	}
	return http.MethodGet
}

// text returns the request in HTTP/1.1.
func (t traffic) text() string {
	lines := append([]string{t.method() + " " + t.target() + " HTTP/1.1", "Host: gateway.test"}, t.headers...)
	if t.body != "" {
		lines = append(lines, fmt.Sprint("Content-Length: ", len(t.body)))
	}
	return strings.Join(lines, "\r\n") + "\r\n\r\n" + t.body
}

// await waits for the right reply to one request, since a proxy may listen before it has its routes.
func (t traffic) await(b *testing.B, address string) {
	client := harness.Link{Address: address, TLS: t.tls, HTTP2: t.http2}.Client(b)
	defer client.HTTP.CloseIdleConnections()
	harness.Eventually(b, address+" gives the expected reply", func() bool {
		reply, err := client.Try(t.method(), strings.Replace(t.target(), varying, "0", 1), t.body, t.headers...)
		if t.refused {
			return reply.Status == http.StatusTooManyRequests
		}
		return err == nil && reply.Status == http.StatusOK && len(reply.Body) == t.size()
	})
}

// send keeps the connections busy for some seconds, and counts the requests that ended and those that failed.
func (t traffic) send(b *testing.B, address string, length time.Duration) (ended, failed int) {
	seconds := strconv.Itoa(int(length.Seconds()))
	if t.http2 {
		return t.sendByH2load(b, address, seconds)
	}
	return t.sendByWrk(b, address, seconds)
}

// wrkScript looks at each reply only for refusals, since that slows the load; otherwise too few bytes show a wrong reply.
// Its stride is a prime, so it visits every value, but not in the order in which they were stored.
const wrkScript = `local before, after, values, n = {{printf "%q" .Before}}, {{printf "%q" .After}}, {{.Values}}, {{.First}}
refusals = 0
{{if .Values}}function request() n = (n + 7919) % values; return before .. n .. after end
{{else}}function request() return before end
{{end}}
{{if .Refused}}function response(status) if status == 429 then refusals = refusals + 1 end end{{end}}
function setup(thread) worker = thread end
function done(summary)
  local errors = summary.errors
  local unexpected = {{if .Refused}}summary.requests - worker:get("refusals"){{else}}math.max(errors.status, summary.requests - math.floor(summary.bytes / {{.Size}})){{end}}
  print(("ended %d, failed %d"):format(summary.requests, unexpected + errors.connect + errors.read + errors.write + errors.timeout))
end
`

func (t traffic) sendByWrk(b *testing.B, address, seconds string) (ended, failed int) {
	before, after, _ := strings.Cut(t.text(), varying)
	script := render(b, wrkScript, map[string]any{
		"Before": before, "After": after, "Values": t.values, "First": rand.IntN(max(t.values, 1)), "Refused": t.refused, "Size": t.size(),
	})
	summary := output(b, "wrk", "-t", "1", "-c", strconv.Itoa(connections), "-d", seconds, "-s", writeFile(b, "load.lua", script), "http://"+address)
	return numberIn(b, summary, `ended (\d+)`), numberIn(b, summary, `failed (\d+)`)
}

func (t traffic) sendByH2load(b *testing.B, address, seconds string) (ended, failed int) {
	scheme, args := "http://", []string{"-c", strconv.Itoa(connections), "-D", seconds}
	if t.tls != nil {
		scheme = "https://"
	}
	if t.body != "" {
		args = append(args, "-d", writeFile(b, "body", t.body))
	}
	for _, header := range t.headers {
		args = append(args, "-H", header)
	}
	summary := output(b, "h2load", append(args, scheme+address+t.target())...)
	ended = numberIn(b, summary, `(\d+) done`)
	// A gRPC call that fails also has the status 200, so only its missing body shows.
	bodies := numberIn(b, summary, `\((\d+)\) data`) / t.size()
	return ended, max(numberIn(b, summary, `(\d+) failed`), ended-bodies)
}
