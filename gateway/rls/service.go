package rls

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	pb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/descriptor"
)

const (
	// maxDescriptors bounds those of a call, and maxEntries those of each.
	maxDescriptors, maxEntries = 256, 64
	bodyTimeout                = 10 * time.Second
)

type service struct {
	pb.UnimplementedRateLimitServiceServer
	gateway *gateway.Gateway
	// tls returns nil for cleartext.
	tls func() *tls.Config
}

// item is one descriptor of a call.
type item struct {
	limits.Ask
	// rule is nil unless a file's rule, or an override, applies. Ask.Rule is also set for one of the gateway's own.
	rule   *descriptor.Rule
	answer *limits.Answer
}

func (i *item) isOwn() bool { return i.Rule != nil && i.rule == nil }

// answer reports each call as a request, with its domain for a route.
func (s service) answer(carrier *http.Request, call *pb.RateLimitRequest) (*pb.RateLimitResponse, error) {
	g, ctx := s.gateway, carrier.Context()
	mesh := g.Mesh()
	req := &gate.Request{HTTP: &http.Request{}, Record: s.begin(carrier, mesh)}
	rec, domain := req.Record, mesh.Domain(call.GetDomain())
	defer func() {
		rec.Duration = record.Millis(g.Now().Sub(rec.Start))
		g.Reporter.Report(rec)
	}()
	if domain != nil {
		rec.Route = domain.Name
	}
	items, mistake := itemsOf(call, mesh, domain, req)
	if mistake != "" {
		rec.Ending = record.Ending{Status: http.StatusBadRequest, By: record.Client, Phase: record.Routing, Reason: record.BadRequest}
		return nil, status.Error(codes.InvalidArgument, mistake)
	}
	dropReplaced(items)
	refuser := judge(ctx, g.Counting, items, mesh.Settings)
	answer := respond(items, req, refuser != nil && !mesh.Shadow)
	if refuser != nil && !mesh.Shadow {
		rec.Ending = record.Ending{Status: http.StatusTooManyRequests, By: record.Gateway, Phase: record.Admitting, Reason: refuser.answer.Refusal(), Rule: refuser.Rule.Name}
		explain(answer, rec, refuser)
	}
	return answer, nil
}

func (s service) begin(carrier *http.Request, mesh gateway.Mesh) *record.Record {
	peer, _ := netip.ParseAddrPort(carrier.RemoteAddr)
	rec := &record.Record{
		Start: s.gateway.Now(), RequestID: problem.RequestID(carrier.Header), Revision: mesh.Revision, Trace: s.gateway.Reporter.Begin(carrier.Header),
		Client: peer.Addr().Unmap(), Protocol: carrier.Proto, Scheme: "http", Method: carrier.Method, Path: carrier.URL.Path, Route: gateway.MeshRoute,
		Host:   hostOf(carrier),
		Ending: record.Ending{Status: http.StatusOK, By: record.Gateway, Phase: record.Replying},
	}
	if s.tls() != nil {
		rec.Scheme = "https"
	}
	return rec
}

// hostOf is empty for a name that no host can have, such as that of an Envoy's cluster.
func hostOf(r *http.Request) string {
	const longest = 253
	if len(r.Host) > longest || !origin.ValidHost(r.Host) {
		return ""
	}
	return origin.CanonicalHost(r.Host)
}

// itemsOf returns what is wrong with a call before anything has been charged for it.
func itemsOf(call *pb.RateLimitRequest, mesh gateway.Mesh, domain *descriptor.Domain, req *gate.Request) (items []item, mistake string) {
	descriptors := call.GetDescriptors()
	switch {
	case call.GetDomain() == "":
		return nil, "rate limit domain must not be empty"
	case len(descriptors) == 0:
		return nil, "rate limit descriptor list must not be empty"
	case len(descriptors) > maxDescriptors || slices.ContainsFunc(descriptors, func(d *common.RateLimitDescriptor) bool { return len(d.GetEntries()) > maxEntries }):
		return nil, "a call may have up to 256 descriptors, each of up to 64 entries"
	}
	items = make([]item, len(descriptors))
	for i, d := range descriptors {
		it, entries := &items[i], entriesOf(d)
		if it.Request, it.Hits, it.Spares = req, max(1, int64(call.GetHitsAddend())), mesh.StopIncrement; d.GetHitsAddend() != nil {
			it.Hits = int64(min(d.GetHitsAddend().GetValue(), 1<<62))
		}
		switch override := d.GetLimit(); {
		case len(entries) > 0 && entries[0].Key == descriptor.OwnLimitKey:
			it.Rule, it.Request = mesh.Own(entries[0].Value), described(entries[1:], mesh.Directory, req.Record)
			if it.Rule == nil {
				req.Note(record.Verdict{Gate: record.GlobalLimit, Rule: descriptor.OwnLimitKey, Outcome: record.Skipped, Cause: "no limit has the name in the descriptor"})
			}
		case domain == nil:
		case override != nil:
			if it.rule, it.Key = domain.Override(entries, int64(override.GetRequestsPerUnit()), descriptor.Unit(strings.ToLower(override.GetUnit().String()))); it.rule == nil {
				return nil, "a descriptor's limit has no unit"
			}
		default:
			it.rule, it.Key = domain.Match(entries)
		}
		if it.rule != nil {
			it.Rule = it.rule.Limit
		}
	}
	return items, ""
}

func entriesOf(d *common.RateLimitDescriptor) []descriptor.Entry {
	entries := make([]descriptor.Entry, len(d.GetEntries()))
	for i, e := range d.GetEntries() {
		entries[i] = descriptor.Entry{Key: e.GetKey(), Value: e.GetValue()}
	}
	return entries
}

// dropReplaced leaves out the limits that the rule of another descriptor names. One that is left out still replaces others.
func dropReplaced(items []item) {
	var replaced []string
	for _, it := range items {
		if it.rule != nil {
			replaced = append(replaced, it.rule.Replaces...)
		}
	}
	for i, it := range items {
		if it.rule != nil && it.Rule != nil && slices.Contains(replaced, it.rule.Name) {
			items[i].rule, items[i].Rule = nil, nil
		}
	}
}

// judge charges the items, and returns one that puts the call over its limit, or nil.
func judge(ctx context.Context, counting *limits.Counting, items []item, settings descriptor.Settings) (refuser *item) {
	var outOfQuota *item
	quotaLeft := false
	for i := range items {
		it := &items[i]
		if it.Rule == nil {
			continue
		}
		it.answer = counting.Ask(ctx, it.Ask)
		switch over := it.answer.Refusal() != ""; {
		case it.rule != nil && it.rule.QuotaMode && over:
			outOfQuota = it
		case it.rule != nil && it.rule.QuotaMode:
			quotaLeft = true
		case over && refuser == nil:
			refuser = it
		}
	}
	if refuser == nil && !quotaLeft {
		refuser = outOfQuota
	}
	for _, it := range items {
		if it.answer != nil && refuser != nil && !settings.Shadow && (it.isOwn() || settings.StopIncrement) {
			it.answer.Undo()
		}
	}
	return refuser
}
