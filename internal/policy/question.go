package policy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/edit"
	"github.com/tidegate/tidegate/internal/gate"
)

// tracing is the headers that differ for each request, and are sent only to tie the call to it.
var tracing = []string{"X-Request-Id", "Traceparent", "Tracestate"}

// question is all that a service is told, and so all that a decision can depend on. Its JSON is OPA's input.
type question struct {
	Route  string `json:"route"`
	Method string `json:"method"`
	Scheme string `json:"scheme"`
	Host   string `json:"host"`
	// Path is as the route matched it, and Query as it was sent.
	Path     string            `json:"path"`
	Query    string            `json:"query"`
	Params   map[string]string `json:"params,omitempty"`
	IP       string            `json:"ip"`
	Consumer string            `json:"consumer,omitempty"`
	Groups   []string          `json:"groups,omitempty"`
	Tier     string            `json:"tier,omitempty"`
	Claims   gate.Claims       `json:"claims,omitempty"`
	Headers  map[string]string `json:"headers"`

	// authority has the port, which Host lacks.
	authority     string
	header, trace http.Header
}

func (g *Gate) question(req *gate.Request) *question {
	rec, header := req.Record, req.HTTP.Header.Clone()
	q := &question{
		Route: g.route, Method: strings.ToUpper(req.HTTP.Method), Scheme: rec.Scheme, Host: rec.Host, Path: req.Path, Query: req.HTTP.URL.RawQuery, Params: req.Params,
		IP: rec.Client.String(), Consumer: rec.Consumer, Groups: rec.Groups, Tier: rec.Tier, Claims: req.Claims, Headers: map[string]string{},
		authority: req.HTTP.Host, header: header, trace: http.Header{},
	}
	for _, name := range tracing {
		if values := header[name]; values != nil {
			q.trace[name] = values
		}
		delete(header, name)
	}
	q.trace.Set("X-Request-Id", rec.RequestID)
	g.Screen(header)
	maps.DeleteFunc(header, func(name string, values []string) bool {
		return len(values) == 0 || isFraming(name) || g.SendHeaders != nil && !slices.ContainsFunc(g.SendHeaders, func(sent edit.HeaderName) bool { return strings.EqualFold(string(sent), name) })
	})
	for name, values := range header {
		separator := ", "
		if name == "Cookie" {
			separator = "; "
		}
		q.Headers[strings.ToLower(name)] = strings.Join(values, separator)
	}
	return q
}

func (q *question) input() []byte {
	text, _ := json.Marshal(map[string]any{"input": q}) // claims came from JSON, and the rest is text
	return text
}

// digest also covers the bytes that JSON would replace for not being UTF-8.
func (q *question) digest(p *Policy) (sum [sha256.Size]byte) {
	hash := sha256.New()
	hash.Write(q.input())
	_, _ = fmt.Fprintf(hash, "%q %q %q %q %q %q %q %q", p.Style(), p.url, p.tlsID, p.added, q.authority, q.Path, q.Query, q.header) // a hash takes everything
	hash.Sum(sum[:0])
	return sum
}
