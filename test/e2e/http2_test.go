package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestHTTP2KeepsTheTargetAndTheHost(t *testing.T) {
	eachPairing(t, "", func(t *testing.T, p *pairing) {
		p.handle(func(w http.ResponseWriter, r *http.Request) {
			// HTTP/1 gets the absolute form of a path that starts with // and is not validly escaped.
			target := strings.TrimPrefix(r.RequestURI, p.upstream.scheme+"://"+r.Host)
			fmt.Fprintf(w, "%d %s %s", r.ProtoMajor, r.Host, target)
		})
		for _, target := range []string{
			"/q/%2F/x%20y", "/a%2fb%c3%a9?c=%2f", "/%41%7E%2525?%41", "//a", "///a%2fb?c", "//a|b", "/p/http://x/y",
			"/a/./b/../c/%2e%2E/", "/a;v=1?c=1;d=2", "/a?b=%zz&&c=%", `/a|b"c{d}?f|g`, "/café?q=é", "/a?",
		} {
			req := p.request(http.MethodGet, nil)
			path, query, hasQuery := strings.Cut(target, "?")
			req.URL.Opaque, req.URL.RawQuery, req.URL.ForceQuery = path, query, hasQuery
			if strings.HasPrefix(path, "//") {
				req.URL.Opaque = "//" + req.Host + path
			}
			expect(t, "what arrived", p.send(req).Body, fmt.Sprintf("%d %s %s", p.upstream.major, req.Host, target))
		}
	})
}

func TestHTTP2KeepsCookiesAndInventsNoHeaders(t *testing.T) {
	eachPairing(t, "", func(t *testing.T, p *pairing) {
		cookies := []string{"a=1; Expires=Wed, 21 Oct 2065 07:28:00 GMT", "b=2"}
		p.handle(func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Set-Cookie"], w.Header()["Content-Type"] = cookies, nil
			fmt.Fprintf(w, "<html>%q %q %q", r.Header["Cookie"], r.Header["X-Twice"], r.Header["Accept-Encoding"])
		})
		req := p.request(http.MethodGet, nil)
		req.Header["Cookie"], req.Header["X-Twice"] = []string{"a=1; b=2; c=3"}, []string{"1", "2"}
		reply := p.send(req)
		expect(t, "what arrived", reply.Body, `<html>["a=1; b=2; c=3"] ["1" "2"] []`)
		expect(t, "Set-Cookie", strings.Join(reply.Header["Set-Cookie"], "\n"), strings.Join(cookies, "\n"))
		expect(t, "Content-Type", reply.Header.Get("Content-Type"), "")
	})
}

func TestHTTP2PassesTrailersBothWays(t *testing.T) {
	eachPairing(t, "", func(t *testing.T, p *pairing) {
		p.handle(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Trailer", "X-Declared")
			if r.ProtoMajor == 2 && len(body) > 0 {
				w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			}
			flushText(w, string(body))
			w.Header().Set("X-Declared", r.Trailer.Get("X-Sum"))
			w.Header().Set(http.TrailerPrefix+"X-Undeclared", "late")
		})
		for _, body := range []string{"", "text"} {
			req := p.request(http.MethodPost, unsized(body))
			if req.Trailer = (http.Header{"X-Sum": {"42"}}); p.caller.major == 2 {
				req.ContentLength = int64(len(body))
			} else {
				req.TransferEncoding = []string{"chunked"}
			}
			res := p.begin(req)
			got, err := io.ReadAll(res.Body)
			must(t, err)
			expect(t, "the body", string(got), body)
			expectFields(t, "trailers", res.Trailer, map[string]any{"X-Declared": "[42]", "X-Undeclared": "[late]"})
		}
	})
}

func TestHTTP2RepliesWithoutABodyEndAtTheirHeaders(t *testing.T) {
	eachPairing(t, "", func(t *testing.T, p *pairing) {
		for _, c := range []struct {
			method         string
			status         int
			length, passed string
		}{
			{http.MethodHead, 200, "1000", "1000"}, {http.MethodHead, 200, "", ""},
			{http.MethodGet, 204, "", ""}, {http.MethodGet, 304, "", ""}, {http.MethodGet, 304, "1000", ""},
		} {
			p.handle(func(w http.ResponseWriter, _ *http.Request) {
				if w.Header().Set("Etag", `"v1"`); c.length != "" {
					w.Header().Set("Content-Length", c.length)
				}
				w.WriteHeader(c.status)
			})
			reply := p.send(p.request(c.method, nil))
			expect(t, "status, body, length and tag",
				[4]any{reply.Status, reply.Body, reply.Header.Get("Content-Length"), reply.Header.Get("Etag")}, [4]any{c.status, "", c.passed, `"v1"`})
			p.expectUpstreamEnded(c.status, "")
		}
	})
}

func TestHTTP2PassesInterimRepliesEarly(t *testing.T) {
	eachPairing(t, "", func(t *testing.T, p *pairing) {
		arrived := make(chan struct{})
		p.handle(func(w http.ResponseWriter, r *http.Request) {
			for _, link := range []string{"</a>", "</b>"} {
				w.Header().Set("Link", link)
				w.WriteHeader(http.StatusEarlyHints)
			}
			select {
			case <-arrived:
			case <-r.Context().Done():
			}
			w.Header().Del("Link")
			w.WriteHeader(http.StatusNotFound)
		})
		var interims []string
		req := p.request(http.MethodGet, nil)
		reply := p.send(req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
				if interims = append(interims, fmt.Sprint(status, header["Link"])); len(interims) == 2 {
					close(arrived)
				}
				return nil
			},
		})))
		expect(t, "interim replies", strings.Join(interims, ", "), "103 [</a>], 103 [</b>]")
		expect(t, "the final reply", [3]any{reply.Status, reply.Header.Get("Link"), reply.RequestID()}, [3]any{404, "", p.requestID()})
	})
}

func TestHTTP2AnswersAnExpectationOnce(t *testing.T) {
	eachPairing(t, "max_body: 1MiB", func(t *testing.T, p *pairing) {
		p.client.HTTP.Transport.(*http.Transport).ExpectContinueTimeout = harness.Patience
		p.handle(func(w http.ResponseWriter, r *http.Request) {
			n, _ := io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, n)
		})
		offer := func(size int) (harness.Reply, int32) {
			var continues atomic.Int32
			req := p.request(http.MethodPut, strings.NewReader(patterned(size)))
			req.Header.Set("Expect", "100-continue")
			reply := p.send(req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
				Got1xxResponse: func(int, textproto.MIMEHeader) error { continues.Add(1); return nil },
			})))
			return reply, continues.Load()
		}
		reply, continues := offer(200_000)
		expect(t, "bytes that arrived, and interim replies", [2]any{reply.Body, continues}, [2]any{"200000", int32(1)})
		reply, continues = offer(2 << 20)
		expect(t, "a refusal, and interim replies", [2]any{reply.Status, continues}, [2]any{413, int32(0)})
	})
}
