package testkit

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// Request returns a GET from 192.0.2.1 as gates see it. Each header is "Name: value".
func Request(headers ...string) *gate.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return &gate.Request{HTTP: r, Path: "/", Record: &record.Record{Client: netip.MustParseAddr("192.0.2.1")}}
}
