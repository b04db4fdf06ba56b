// Package record defines the one typed account of a request.
//
// The access log, spans, metrics and summaries all derive from a [Record]. The request's goroutine fills it
// in; once reported it is read-only. It holds no header, body or query value but a model's name, so it is safe to show.
package record

import (
	"math"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// Record is what happened to one request, and why. Its JSON form is the access log's line.
type Record struct {
	Start     time.Time `json:"time"`
	RequestID string    `json:"request_id"`
	// Revision is the settings that served the whole request.
	Revision uint64     `json:"revision"`
	Client   netip.Addr `json:"client"`
	Protocol string     `json:"protocol"`
	Scheme   string     `json:"scheme"`
	Method   string     `json:"method"`
	Host     string     `json:"host"`
	Path     string     `json:"path"`

	Route string `json:"route,omitempty"`
	// Pattern is the route's path or prefix as configured.
	Pattern  string `json:"-"`
	Upstream string `json:"upstream,omitempty"`
	// Priority is the route's. The caller's own breaks ties.
	Priority Priority `json:"priority,omitempty"`
	Identity
	Assignment

	Fallback *Fallback  `json:"fallback,omitempty"`
	Mirror   *Mirroring `json:"mirror,omitempty"`
	// LLM is set on a route to a language model, or once a route has been chosen by the model.
	LLM *LLM `json:"llm,omitempty"`
	// Conversions are the goals whose rules the reply met.
	Conversions []Conversion `json:"conversions,omitempty"`

	Ending
	Duration Millis `json:"duration_ms"`
	Usage

	Verdicts []Verdict `json:"verdicts,omitempty"`
	Attempts []Attempt `json:"attempts,omitempty"`
	Trace
}

// Fallback says that a reply stood in for the route's own. Without an upstream it was a fixed one, and with the route's
// own upstream it was the baseline's, for a release that could not be reached.
type Fallback struct {
	// Reason and Rule are how the request would have ended.
	Reason   Reason `json:"reason"`
	Rule     string `json:"rule"`
	Upstream string `json:"upstream,omitempty"`
	Release  string `json:"release,omitempty"`
}

// Destination returns the upstream and the release that the request was last meant for.
func (r *Record) Destination() (upstream, release string) {
	if r.Fallback != nil && r.Fallback.Upstream != "" {
		return r.Fallback.Upstream, r.Fallback.Release
	}
	return r.Upstream, r.Release
}

// Model returns the one that a call asks for, or "".
func (r *Record) Model() string {
	if r.LLM == nil {
		return ""
	}
	return r.LLM.Model
}

// OwnAttempts returns those at the route's own upstream.
func (r *Record) OwnAttempts() []Attempt {
	if i := slices.IndexFunc(r.Attempts, func(a Attempt) bool { return a.Fallback }); i >= 0 {
		return r.Attempts[:i]
	}
	return r.Attempts
}

// Identity is who the caller proved to be. It is empty on a route without authentication.
type Identity struct {
	Consumer       string   `json:"consumer,omitempty"`
	Groups         []string `json:"groups,omitempty"`
	Tier           string   `json:"tier,omitempty"`
	CallerPriority Priority `json:"caller_priority,omitempty"`
	// Auth is the method that identified them.
	Auth string `json:"auth,omitempty"`
}

// Verdict is one rule's answer to a request.
type Verdict struct {
	Gate    GateKind `json:"gate"`
	Rule    string   `json:"rule"`
	Outcome Outcome  `json:"outcome"`
	// Limit is the most that the rule allows, and Used is how much of that is taken, this request included
	// if it passed. Both are zero where the rule has no such figure.
	Limit      int64  `json:"limit,omitempty"`
	Used       int64  `json:"used,omitempty"`
	RetryAfter Millis `json:"retry_after_ms,omitempty"`
	// Unit is that of Limit, Used and Cost. With one, Cost is what was set aside for the call.
	Unit Unit `json:"unit,omitempty" enum:"tokens,money,messages,bytes"`
	// Cause is a fixed phrase, from a rule that can refuse for more than one.
	Cause string `json:"cause,omitempty"`
	// Alone marks a global limit that this node judged by itself because Redis was failing.
	Alone bool `json:"alone,omitempty"`
	// Shadow marks a limit that refuses nobody, or not this key, and Overridden a rule that an operator has changed.
	Shadow     bool `json:"shadow,omitempty"`
	Overridden bool `json:"overridden,omitempty"`
	// Cost is left out if it is 1.
	Cost   int64  `json:"cost,omitempty"`
	Waited Millis `json:"waited_ms,omitempty"`
	// Key names the counter that refused, by a digest.
	Key   string `json:"key,omitempty"`
	Quota Quota  `json:"-"`
}

// Quota is what a caller is told of a limit. The zero value is nothing.
type Quota struct {
	Amount, Left int64
	// Window is zero for a limit on requests at once.
	Window, Reset time.Duration
}

// GateKind names a link of the chain.
type GateKind string

// The links of the chain, in order.
const (
	Protect     GateKind = "protect"
	Auth        GateKind = "auth"
	Allow       GateKind = "allow"
	Policy      GateKind = "policy"
	LocalLimit  GateKind = "local_limit"
	GlobalLimit GateKind = "global_limit"
	Shed        GateKind = "shed"
	Breaker     GateKind = "breaker"
)

// Outcome is what a rule decided.
type Outcome string

// The outcomes of a verdict.
const (
	Passed  Outcome = "passed"
	Refused Outcome = "refused"
	// WouldRefuse is a shadow's refusal.
	WouldRefuse Outcome = "would_refuse"
	// Skipped means that the rule did not apply to the request.
	Skipped Outcome = "skipped"
)

// Attempt is one try at one endpoint.
type Attempt struct {
	Start    time.Time `json:"-"`
	Release  string    `json:"release"`
	Endpoint string    `json:"endpoint"`
	// Account stands for the provider's key that was used.
	Account string `json:"account,omitempty"`
	// Path is the one sent upstream.
	Path string `json:"-"`
	// Sent is false only if it is certain that the endpoint received nothing.
	Sent bool `json:"sent"`
	// Status is the upstream's, or zero if it gave none.
	Status     int `json:"status,omitempty"`
	GRPCStatus int `json:"grpc_status,omitempty"`
	// Latency is how long the upstream took to send headers, from the end of any upload, or had been waited for
	// when the attempt ended without any.
	Latency Millis `json:"latency_ms"`
	// Opening is the part of Latency that went on getting a connection.
	Opening  Millis `json:"opening_ms,omitempty"`
	Duration Millis `json:"duration_ms"`
	// Reason and Cause are set if the attempt did not run to its end. Cause is a fixed phrase.
	Reason Reason `json:"reason,omitempty"`
	Cause  string `json:"cause,omitempty"`
	// Unretried is a fixed phrase for why a retry that was due was not made.
	Unretried string `json:"unretried,omitempty"`
	Fallback  bool   `json:"fallback,omitempty"`
	SpanID    SpanID `json:"-"`
}

// Usage is what a request consumed.
type Usage struct {
	BytesIn  int64 `json:"bytes_in"`
	BytesOut int64 `json:"bytes_out"`
}

// Millis is a duration whose JSON form is milliseconds.
type Millis time.Duration

// Seconds returns the duration in seconds.
func (m Millis) Seconds() float64 { return time.Duration(m).Seconds() }

// MarshalJSON writes milliseconds with three decimals.
func (m Millis) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(m)/float64(time.Millisecond), 'f', 3, 64), nil
}

// UnmarshalJSON reads milliseconds.
func (m *Millis) UnmarshalJSON(text []byte) error {
	millis, err := strconv.ParseFloat(string(text), 64)
	*m = Millis(math.Round(millis * float64(time.Millisecond)))
	return err
}

// End returns when the request ended.
func (r *Record) End() time.Time { return r.Start.Add(time.Duration(r.Duration)) }

// Refused reports whether the gateway turned the request away, and did not try to pass it on.
func (r *Record) Refused() bool {
	return r.Reason != "" && r.Reason != ClientLeft && (len(r.Attempts) == 0 || r.Phase == Admitting)
}

// Failed reports whether the request was let through, and then got a 5xx or no whole reply.
func (r *Record) Failed() bool {
	return !r.Refused() && (r.Status >= 500 || len(r.Attempts) > 0 && r.Attempts[len(r.Attempts)-1].Failed() || r.Reason != "" && r.Reason != ClientLeft)
}

// Failed reports whether the upstream is to blame: it answered 5xx, or did not answer whole.
func (a Attempt) Failed() bool {
	return LikeHTTP(a.GRPCStatus, a.Status) >= 500 || a.Reason != "" && a.Reason.Party() == Upstream
}
