package rls

import (
	"math"
	"strings"
	"time"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	pb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits"
)

// respond concludes the items, whose verdicts go to the call's record.
func respond(items []item, call *gate.Request, refused bool) *pb.RateLimitResponse {
	answer, metadata := &pb.RateLimitResponse{OverallCode: pb.RateLimitResponse_OK}, map[string]any{}
	if refused {
		answer.OverallCode = pb.RateLimitResponse_OVER_LIMIT
	}
	for i := range items {
		it := &items[i]
		state := it.status(refused)
		if answer.Statuses = append(answer.Statuses, state); it.Request != call {
			call.Record.Verdicts = append(call.Record.Verdicts, it.Request.Record.Verdicts...)
		}
		if it.rule != nil && state.GetCode() == pb.RateLimitResponse_OK {
			merge(metadata, it.rule.Metadata)
		}
	}
	if len(metadata) > 0 {
		answer.DynamicMetadata, _ = structpb.NewStruct(map[string]any{"metadata": metadata}) // it was read from JSON
	}
	return answer
}

// merge keeps the first value of each name, and shares no map that it may change.
func merge(into, from map[string]any) {
	for name, value := range from {
		inner, nested := value.(map[string]any)
		if _, taken := into[name]; !taken && nested {
			into[name] = map[string]any{}
		} else if !taken {
			into[name] = value
		}
		if own, alsoNested := into[name].(map[string]any); nested && alsoNested {
			merge(own, inner)
		}
	}
}

func (i *item) status(refused bool) *pb.RateLimitResponse_DescriptorStatus {
	state := &pb.RateLimitResponse_DescriptorStatus{Code: pb.RateLimitResponse_OK}
	if i.answer == nil {
		if i.rule != nil {
			state.LimitRemaining = math.MaxUint32
		}
		return state
	}
	if i.answer.Refusal() != "" {
		state.Code = pb.RateLimitResponse_OVER_LIMIT
	}
	policy, quota := i.answer.Conclude(refused)
	switch {
	case i.answer.Unlimited():
		state.LimitRemaining = math.MaxUint32
	case policy != nil:
		state.LimitRemaining, state.CurrentLimit = clamped(float64(quota.Left)), i.limit(policy)
		state.DurationUntilReset = durationpb.New((quota.Reset + time.Second - 1).Truncate(time.Second))
	}
	return state
}

func clamped(count float64) uint32 { return uint32(min(max(count, 0), math.MaxUint32)) }

func unitNamed(name string) pb.RateLimitResponse_RateLimit_Unit {
	return pb.RateLimitResponse_RateLimit_Unit(pb.RateLimitResponse_RateLimit_Unit_value[strings.ToUpper(name)])
}

// limit gives a rate of the gateway's own in the shortest of the protocol's units that is at least its period.
func (i *item) limit(p *limits.Policy) *pb.RateLimitResponse_RateLimit {
	switch {
	case i.rule != nil:
		return &pb.RateLimitResponse_RateLimit{Name: i.rule.Name, RequestsPerUnit: clamped(p.Allowance()), Unit: unitNamed(string(i.rule.Unit))}
	case p.Kind == limits.Quota:
		return &pb.RateLimitResponse_RateLimit{Name: p.Rule, RequestsPerUnit: clamped(p.Allowance()), Unit: unitNamed(string(p.Calendar.Per))}
	}
	name, length := "day", 24*time.Hour
	for unit, shorter := range map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour} {
		if shorter < length && shorter.Microseconds() >= p.Period {
			name, length = unit, shorter
		}
	}
	return &pb.RateLimitResponse_RateLimit{Name: p.Rule, RequestsPerUnit: clamped(math.Round(p.Refill() * float64(length.Microseconds()))), Unit: unitNamed(name)}
}

// explain has Envoy tell the caller of a refusal by one of the gateway's own limits what the gateway would have. A file's rules add
// no header, as they would not in envoyproxy/ratelimit.
func explain(answer *pb.RateLimitResponse, rec *record.Record, refuser *item) {
	if !refuser.isOwn() {
		return
	}
	answer.ResponseHeadersToAdd = []*core.HeaderValue{{Key: strings.ToLower(problem.ReasonHeader), Value: string(rec.Reason)}}
	var wait record.Millis
	for _, v := range rec.Verdicts {
		if v.Outcome == record.Refused {
			wait = max(wait, v.RetryAfter)
		}
	}
	if wait > 0 {
		answer.ResponseHeadersToAdd = append(answer.ResponseHeadersToAdd, &core.HeaderValue{Key: "retry-after", Value: problem.RetryAfter(time.Duration(wait))})
	}
}
