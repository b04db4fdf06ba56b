package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/routes"
)

// maxLosers bounds the routes that an explanation lists.
const maxLosers = 20

// Sample is a request to be explained.
type Sample struct {
	Method   string   `json:"method,omitempty" doc:"GET if left out"`
	URL      string   `json:"url" doc:"A whole URL, or a path"`
	Headers  []string `json:"headers,omitempty" doc:"Each as Name: value"`
	Body     string   `json:"body,omitempty" doc:"That of a call to a language model"`
	Client   string   `json:"client,omitempty" doc:"The address that it comes from; 127.0.0.1 if left out"`
	Consumer string   `json:"consumer,omitempty" doc:"Take the caller to have proved to be this consumer, without credentials"`
	Listener string   `json:"listener,omitempty" doc:"A listener's address or port. Left out, the URL's port and scheme choose"`
}

// Explanation is what would happen to a request.
type Explanation struct {
	Record   record.Record `json:"record" doc:"As far as the gateway decides it. The status is 0 if the request would be passed on"`
	Listener string        `json:"listener"`
	// These say where a request that is let in would go.
	Endpoints    []string `json:"endpoints,omitempty"`
	UpstreamPath string   `json:"upstream_path,omitempty"`
	Location     string   `json:"location,omitempty" doc:"That of a redirect"`
	Drawn        bool     `json:"drawn,omitempty" doc:"The request has nothing that keeps it on one release, so another like it may get another"`
	Anonymous    bool     `json:"anonymous,omitempty" doc:"A consumer was given, but the request is never asked who sent it"`
	Losers       []Loser  `json:"losers" doc:"The other routes, those that match the path first"`
	Omitted      int      `json:"omitted" doc:"How many more routes there are"`
}

// Loser is a route that does not take the request.
type Loser struct {
	Route string `json:"route"`
	Why   string `json:"why"`
	// distance orders the losers.
	distance int
}

// Explain takes a request through the chain as a trial: the gates answer as they would, and nothing is spent, sent
// or reported. The error is a mistake in the sample.
func (g *Gateway) Explain(ctx context.Context, sample Sample) (Explanation, error) {
	snap := g.current.Load()
	r, err := sample.request(ctx)
	if err != nil {
		return Explanation{}, err
	}
	if len(snap.listeners) == 0 {
		return Explanation{}, errors.New("this node has only the rate limit service, and no routes")
	}
	index, err := g.listenerFor(snap, sample.Listener, r)
	if err != nil {
		return Explanation{}, err
	}
	if r.URL.Scheme == "https" || r.URL.Scheme == "" && snap.listeners[index].tls != nil {
		r.TLS = &tls.ConnectionState{}
	}
	reply := unsent{}
	req := g.begin(snap, reply, r)
	req.listener, req.Trial, req.Record.Trace = snap.listeners[index], &gate.Trial{Consumer: sample.Consumer}, record.Trace{}
	refusal := req.runGuarded()
	if refusal != nil {
		req.refuse(refusal)
	}
	e := Explanation{Record: *req.Record, Listener: g.Addresses[index], Location: reply.Header().Get("Location"), Drawn: req.assigned.Drawn}
	// Where credentials are looked at, the gate judges the name: a token's subject need not be in the settings.
	if e.Anonymous = sample.Consumer != "" && (req.route == nil || len(req.route.methods) == 0); e.Anonymous && !snap.directory.Knows(sample.Consumer) {
		return Explanation{}, fmt.Errorf("no consumer is named %s", check.Quote(sample.Consumer))
	}
	if refusal == nil && req.Record.Status == 0 {
		upstream, release := req.Record.Destination()
		e.UpstreamPath = loggable(req.pathAt(snap.services[upstream]))
		e.Endpoints = snap.services[upstream].releases[release].endpointNames()
	}
	losers := req.losers()
	req.call.letGo() // they may have had to read it
	e.Losers, e.Omitted = losers[:min(len(losers), maxLosers)], max(0, len(losers)-maxLosers)
	return e, nil
}

func (s Sample) request(ctx context.Context) (*http.Request, error) {
	text, _, _ := strings.Cut(strings.TrimSpace(s.URL), "#")
	if scheme, _, found := strings.Cut(text, "://"); !strings.HasPrefix(text, "/") && (!found || strings.ContainsAny(scheme, "/?")) {
		text = "http://" + text
	}
	parsed, err := url.ParseRequestURI(text)
	if err != nil || !slices.Contains([]string{"", "http", "https"}, parsed.Scheme) {
		return nil, fmt.Errorf("%s is not a URL; write one like http://api.example.com/orders, or a path", check.Quote(s.URL))
	}
	client, err := netip.ParseAddr(cmp.Or(s.Client, "127.0.0.1"))
	if err != nil {
		return nil, fmt.Errorf("the client %s is not an address", check.Quote(s.Client))
	}
	r := &http.Request{
		Method: strings.ToUpper(cmp.Or(s.Method, http.MethodGet)), URL: parsed, RequestURI: text, Host: cmp.Or(parsed.Host, "localhost"),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}, Body: http.NoBody, RemoteAddr: netip.AddrPortFrom(client, 0).String(),
	}
	if !httpguts.ValidHeaderFieldName(r.Method) {
		return nil, fmt.Errorf("%s is not a method", check.Quote(s.Method))
	}
	for i, line := range s.Headers {
		name, value, found := strings.Cut(line, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("header %d is not of the form Name: value", i+1)
		}
		r.Header.Add(name, strings.TrimSpace(value))
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	r.Header.Del("Host")
	_, _ = fmt.Sscan(r.Header.Get("Content-Length"), &r.ContentLength) // without one there is no body
	if s.Body != "" {
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(s.Body)), int64(len(s.Body))
	}
	return r.WithContext(ctx), nil
}

func (g *Gateway) listenerFor(snap *snapshot, named string, r *http.Request) (int, error) {
	at := func(wanted string) int {
		return slices.IndexFunc(g.Addresses, func(address string) bool {
			_, port, _ := net.SplitHostPort(address)
			return address == wanted || wanted == port || wanted == ":"+port
		})
	}
	if i := at(cmp.Or(named, r.URL.Port())); i >= 0 {
		return i, nil
	}
	if named != "" {
		return 0, errors.New("no listener has that address; they are " + strings.Join(g.Addresses, ", "))
	}
	return max(0, slices.IndexFunc(snap.listeners, func(l *listener) bool {
		if r.URL.Scheme == "" {
			return l.tls != nil || !l.redirects
		}
		return (l.tls != nil) == (r.URL.Scheme == "https")
	})), nil
}

// losers returns every route but the one that takes the request, the nearest first.
func (req *request) losers() []Loser {
	losers := []Loser{}
	query := req.query(routes.ParsePath(req.target.path))
	found := req.listener.table.Find(&query)
	for name, r := range req.snapshot.routes {
		misses, near := r.Match.Misses(&query)
		if !req.listener.serves[name] {
			misses = append(misses, "another listener serves it")
		}
		loser := Loser{Route: name, Why: strings.Join(misses, "; "), distance: len(misses)}
		switch {
		case !near:
			loser.distance += maxLosers
		case len(misses) > 0:
		case found.Route == nil || found.Route.Name == name:
			continue
		case found.Missed:
			loser.Why = fmt.Sprintf("it matches, but %s guards this path, so the request does not go on to it", found.Route.Name)
		default:
			loser.Why = fmt.Sprintf("it matches, but %s has %s", found.Route.Name, found.Route.Match.Outranks(r.Match, &query))
		}
		losers = append(losers, loser)
	}
	slices.SortFunc(losers, func(a, b Loser) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.Route, b.Route))
	})
	return losers
}

// unsent takes a trial's reply.
type unsent http.Header

func (u unsent) Header() http.Header          { return http.Header(u) }
func (unsent) WriteHeader(int)                {}
func (unsent) Write(body []byte) (int, error) { return len(body), nil }
