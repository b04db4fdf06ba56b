package harness

import (
	"cmp"
	"compress/gzip"
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Provider stands in for those of language models: OpenAI, Anthropic, Gemini and DashScope, by the path. It says "Hello
// there" for 25 tokens of input and 15 of output, or calls the tool get_weather if it has tools and no result of one.
//
// Words in a call's X-Behave header change that:
//
//	hold    waits for Release before the headers
//	pause   waits for Release after a stream's first text
//	silent  reports no usage
//	odd     replies in a shape that nobody knows
//	costly  reports 50 of input and 250 of output
//	broken  ends a stream with an error after its first text
//	gzip    compresses the reply, if the call accepts that
type Provider struct {
	URL     string
	Release func()
	// Abandoned counts the calls that were given up while it waited.
	Abandoned atomic.Int64

	released chan struct{}
	mu       sync.Mutex // guards the fields below
	calls    []ProviderCall
	scripts  map[string]*Script
}

// ProviderCall is what a provider got.
type ProviderCall struct {
	Host, Target, Key, Body string
	Protocol                string
	Header                  http.Header
}

// Script is what a provider does for one key, or for one model. Without a status it only adds its headers.
type Script struct {
	Status int
	Body   string
	// Headers are as in "Name: value".
	Headers []string
	// Times is for how many calls, or 0 for all.
	Times int
}

// StartProvider returns a running one.
func StartProvider(t testing.TB) *Provider { return StartProviderOver(t, nil) }

// StartProviderOver returns one that speaks HTTP/2 over TLS, unless that is nil.
func StartProviderOver(t testing.TB, config *tls.Config) *Provider {
	p := &Provider{released: make(chan struct{}), scripts: map[string]*Script{}}
	p.Release = sync.OnceFunc(func() { close(p.released) })
	server := httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	if server.TLS, server.EnableHTTP2 = config, config != nil; config != nil {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	t.Cleanup(p.Release)
	p.URL = server.URL
	return p
}

// Follow sets the script for a key or a model.
func (p *Provider) Follow(keyOrModel string, script Script) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scripts[keyOrModel] = &script
}

// Calls returns those that have arrived.
func (p *Provider) Calls() []ProviderCall {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

// Last returns the latest call.
func (p *Provider) Last() ProviderCall {
	calls := p.Calls()
	return calls[len(calls)-1]
}

// AwaitCalls waits until so many have arrived.
func (p *Provider) AwaitCalls(t testing.TB, count int) {
	t.Helper()
	Eventually(t, "calls reach the provider", func() bool { return len(p.Calls()) >= count })
}

func (p *Provider) note(call ProviderCall, model string) (script Script) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(p.calls, call)
	for _, name := range []string{call.Key, model} {
		if s := p.scripts[name]; s != nil {
			if s.Times--; s.Times == 0 {
				delete(p.scripts, name)
			}
			return *s
		}
	}
	return script
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	key := cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.Header.Get("X-Api-Key"), r.Header.Get("Api-Key"), r.Header.Get("X-Goog-Api-Key"))
	a := &answer{provider: p, w: w, out: w, r: r, input: 25, output: 15}
	_ = json.Unmarshal(body, &a.asked)
	script := p.note(ProviderCall{Host: r.Host, Target: r.RequestURI, Key: key, Body: string(body), Protocol: r.Proto, Header: r.Header}, a.asked.Model)
	for _, header := range script.Headers {
		name, value, _ := strings.Cut(header, ": ")
		w.Header().Set(name, value)
	}
	if w.Header().Set("Content-Type", "application/json"); script.Status != 0 {
		w.WriteHeader(script.Status)
		_, _ = io.WriteString(w, script.Body)
		return
	}
	if a.behaves("hold") {
		a.wait()
	}
	if a.behaves("costly") {
		a.input, a.output = 50, 250
	}
	if a.behaves("gzip") && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		compressor := gzip.NewWriter(w)
		defer compressor.Close()
		a.out = compressor
	}
	text := string(body)
	a.callsTool = strings.Contains(text, `"tools"`) && !strings.Contains(text, `"tool_result"`) && !strings.Contains(text, `"tool_call_id"`)
	a.give()
}
