// Package events publishes CloudEvents to NATS: each change of state, and a summary of each second's traffic.
// There is no message for each request.
package events

import "github.com/tidegate/tidegate/internal/status"

// Change is the data of an event about a node's state.
type Change interface {
	// Kind ends the event's subject and type.
	Kind() string
	// Trouble reports whether an operator should take notice.
	Trouble() bool
}

// NodeStarted says that a node is serving.
type NodeStarted struct {
	Version string `json:"version"`
	// Listen is the listeners' addresses, separated by commas.
	Listen string `json:"listen"`
	Admin  string `json:"admin"`
	RLS    string `json:"rls,omitempty"`
}

// NodeStopping says that a node has begun to drain.
type NodeStopping struct{}

// ConfigApplied says that new settings are serving.
type ConfigApplied struct {
	Revision uint64 `json:"revision"`
	Routes   int    `json:"routes"`
	Author   string `json:"author"`
}

// ConfigRejected says that an edit was refused, and that Revision is still serving. The problems are in the
// node's log and status only: a mistyped line can hold a secret.
type ConfigRejected struct {
	Revision uint64 `json:"revision"`
	Problems string `json:"-"`
}

// SeedIgnored says that routes or the like were edited in a file that only seeds its fleet.
type SeedIgnored struct {
	File   string `json:"file"`
	Advice string `json:"advice"`
}

// OperatorActed says that an operator has changed the operating state.
type OperatorActed struct {
	Author  string `json:"author"`
	Summary string `json:"summary"`
}

// BreakerChanged says that the breaker of a release, or of a route, has moved. Requests, Failures and Slow are what
// opened a closed one.
type BreakerChanged struct {
	Upstream string `json:"upstream"`
	Release  string `json:"release,omitempty"`
	Route    string `json:"route,omitempty"`
	Model    string `json:"model,omitempty"`
	From     string `json:"from"`
	To       string `json:"to"`
	Why      string `json:"why"`
	Requests uint32 `json:"requests,omitempty"`
	Failures uint32 `json:"failures,omitempty"`
	Slow     uint32 `json:"slow,omitempty"`
	PauseMS  int64  `json:"pause_ms,omitempty"`
}

// EndpointChanged says that an address has been taken out of service, or is back.
type EndpointChanged struct {
	Upstream  string `json:"upstream"`
	Release   string `json:"release"`
	Address   string `json:"address"`
	Condition string `json:"condition"`
	Cause     string `json:"cause,omitempty"`
}

// AccountResting says that a provider's key is being left alone for one model.
type AccountResting struct {
	Upstream string `json:"upstream"`
	Release  string `json:"release"`
	Account  string `json:"account"`
	Model    string `json:"model"`
	Cause    string `json:"cause"`
	RestMS   int64  `json:"rest_ms"`
}

// ShedChanged says that an upstream's concurrency limit was set or lifted.
type ShedChanged struct {
	Upstream string `json:"upstream"`
	status.Shed
}

// ProtectChanged says that the node has started or stopped refusing requests to save itself, or does so for
// another reason.
type ProtectChanged struct{ status.Load }

// RedisChanged says that Redis has started failing, or has recovered.
type RedisChanged struct {
	Up    bool   `json:"up"`
	Cause string `json:"cause,omitempty"`
}

// NATSChanged says that the node has lost NATS, or has it again.
type NATSChanged struct {
	Up bool `json:"up"`
}

// CertificateChanged says that ACME has obtained or renewed a certificate, or has failed to.
type CertificateChanged struct {
	Domain string `json:"domain"`
	Outcome
}

// IssuerChanged says that fetching an issuer's keys has started failing, or works again.
type IssuerChanged struct {
	Issuer string `json:"issuer"`
	Outcome
}

// DNSChanged says that look-ups of an endpoint's name have started failing, that it is gone, or that it works again.
type DNSChanged struct {
	Name string `json:"name"`
	Outcome
}

// Outcome is whether something worked, and if not, why.
type Outcome struct {
	OK    bool   `json:"ok"`
	Cause string `json:"cause,omitempty"`
}

// OutcomeOf returns the outcome of a failure's cause, or of nil.
func OutcomeOf(cause error) Outcome {
	if cause == nil {
		return Outcome{OK: true}
	}
	return Outcome{Cause: cause.Error()}
}

// ProxyUntrusted says that requests seem to come through a proxy that is not in `trusted_proxies`.
type ProxyUntrusted struct {
	Address string `json:"address"`
	Advice  string `json:"advice"`
}

func (CertificateChanged) Kind() string { return "certificate.changed" }
func (IssuerChanged) Kind() string      { return "issuer.changed" }
func (DNSChanged) Kind() string         { return "dns.changed" }
func (ProxyUntrusted) Kind() string     { return "proxy.untrusted" }
func (OperatorActed) Kind() string      { return "operator.acted" }
func (SeedIgnored) Kind() string        { return "config.ignored" }
func (EndpointChanged) Kind() string    { return "endpoint.changed" }
func (AccountResting) Kind() string     { return "account.resting" }
func (NodeStarted) Kind() string        { return "node.started" }
func (NodeStopping) Kind() string       { return "node.stopping" }
func (ConfigApplied) Kind() string      { return "config.applied" }
func (ConfigRejected) Kind() string     { return "config.rejected" }
func (BreakerChanged) Kind() string     { return "breaker.changed" }
func (ShedChanged) Kind() string        { return "shed.changed" }
func (ProtectChanged) Kind() string     { return "protect.changed" }
func (RedisChanged) Kind() string       { return "redis.changed" }
func (NATSChanged) Kind() string        { return "nats.changed" }

func (o Outcome) Trouble() bool         { return !o.OK }
func (AccountResting) Trouble() bool    { return true }
func (ProxyUntrusted) Trouble() bool    { return true }
func (OperatorActed) Trouble() bool     { return false }
func (SeedIgnored) Trouble() bool       { return true }
func (NodeStarted) Trouble() bool       { return false }
func (NodeStopping) Trouble() bool      { return false }
func (ConfigApplied) Trouble() bool     { return false }
func (ConfigRejected) Trouble() bool    { return true }
func (c BreakerChanged) Trouble() bool  { return c.To == "open" }
func (c ShedChanged) Trouble() bool     { return c.Shedding }
func (c ProtectChanged) Trouble() bool  { return c.Acting }
func (c RedisChanged) Trouble() bool    { return !c.Up }
func (c NATSChanged) Trouble() bool     { return !c.Up }
func (c EndpointChanged) Trouble() bool { return c.Condition != "up" }
