package lean

import (
	"bytes"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/fields"
	"github.com/tidegate/tidegate/internal/gate"
)

// verdict is what is made of the bytes that have come.
type verdict int

const (
	whole verdict = iota
	// partial may yet become a request of the subset.
	partial
	foreign
)

var headEnd = []byte(fields.End)

// parse fills in a request from the start of data, and returns its size. The request shares no memory with data.
func parse(data []byte, r *http.Request) (size int, v verdict) {
	end := bytes.Index(data, headEnd)
	if end < 0 {
		return 0, partial
	}
	line, lines, ok := fields.Line(string(data[:end+len("\r\n")]))
	r.Header = http.Header{}
	if !ok || !readLine(line, r) || !fields.Parse(lines, r.Header) {
		return 0, foreign
	}
	hosts, connection := r.Header["Host"], r.Header["Connection"]
	length, framed := fields.Length(r.Header)
	r.Close = fields.Says(connection, "close")
	start := end + len(headEnd)
	switch size = start + max(0, length); {
	case !framed || size > maxRequest || r.Header["Expect"] != nil:
		return 0, foreign
	case len(hosts) != 1 || hosts[0] == "" || !httpguts.ValidHostHeader(hosts[0]):
		return 0, foreign
	case connection != nil && !r.Close && !fields.Says(connection, "keep-alive"):
		return 0, foreign
	case size > len(data):
		return 0, partial
	}
	delete(r.Header, "Host")
	if r.Host, r.Body = hosts[0], http.NoBody; length > 0 {
		r.ContentLength, r.Body = int64(length), gate.NewArrived(bytes.Clone(data[start:size]))
	}
	return size, whole
}

func readLine(line string, r *http.Request) bool {
	method, rest, _ := strings.Cut(line, " ")
	target, found := strings.CutSuffix(rest, " HTTP/1.1")
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
	default:
		return false
	}
	if !found || !strings.HasPrefix(target, "/") || strings.Contains(target, " ") {
		return false
	}
	var err error
	r.URL, err = url.ParseRequestURI(target)
	r.Method, r.RequestURI, r.Proto, r.ProtoMajor, r.ProtoMinor = method, target, "HTTP/1.1", 1, 1
	return err == nil
}
