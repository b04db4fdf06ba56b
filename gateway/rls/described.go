package rls

import (
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits/descriptor"
	"github.com/tidegate/tidegate/routes"
)

// described returns the request that entries tell of, each under the name of its selector. The call's record gets the consumer.
func described(entries []descriptor.Entry, consumers *auth.Directory, call *record.Record) *gate.Request {
	r := &http.Request{Header: http.Header{}, URL: &url.URL{}}
	req := &gate.Request{HTTP: r, Params: map[string]string{}, Claims: gate.Claims{}, Record: &record.Record{Start: call.Start}}
	rec, query := req.Record, url.Values{}
	var tier string
	var groups []string
	for _, e := range entries {
		switch kind, name, _ := strings.Cut(e.Key, ":"); kind {
		case "consumer":
			rec.Identity = consumers.Vouched(e.Value)
		case "tier":
			tier = e.Value
		case "group":
			groups = append(groups, e.Value)
		case "ip", "remote_address":
			address, _ := netip.ParseAddr(e.Value) // one that is malformed counts as missing
			rec.Client = address.Unmap().WithZone("")
		case "route":
			rec.Route = e.Value
		case "host":
			rec.Host = origin.CanonicalHost(e.Value)
		case "method":
			r.Method = e.Value
		case "path":
			var path string
			path, r.URL.RawQuery, _ = strings.Cut(e.Value, "?")
			req.Path = routes.ParsePath("/" + strings.TrimPrefix(path, "/")).String()
		case "content_length":
			r.ContentLength, _ = strconv.ParseInt(e.Value, 10, 64)
		case "model":
			rec.LLM = &record.LLM{Model: e.Value}
		case "header":
			r.Header.Add(name, e.Value)
		case "cookie":
			r.Header.Add("Cookie", name+"="+e.Value)
		case "query":
			query.Add(name, e.Value)
		case "claim":
			req.Claims[name] = e.Value
		case "param":
			req.Params[name] = e.Value
		}
	}
	if len(query) > 0 {
		r.URL.RawQuery = query.Encode() + "&" + r.URL.RawQuery
	}
	if tier != "" {
		rec.Tier = tier
	}
	if groups != nil {
		rec.Groups = groups
	}
	if call.Consumer == "" && rec.Consumer != "" {
		call.Identity = consumers.Vouched(rec.Consumer)
	}
	return req
}
