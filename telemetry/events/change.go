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
	Listen  string `json:"listen"`
	Admin   string `json:"admin"`
}

// NodeStopping says that a node has begun to drain.
type NodeStopping struct{}

// ConfigApplied says that new settings are serving.
type ConfigApplied struct {
	Revision uint64 `json:"revision"`
	Routes   int    `json:"routes"`
}

// ConfigRejected says that an edit was refused, and that Revision is still serving. The problems are in the
// node's log and status only: a mistyped line can hold a secret.
type ConfigRejected struct {
	Revision uint64 `json:"revision"`
	Problems string `json:"-"`
}

// BreakerChanged says that a release's breaker has moved. Requests and Failures are what opened a closed one.
type BreakerChanged struct {
	Upstream string `json:"upstream"`
	Release  string `json:"release"`
	From     string `json:"from"`
	To       string `json:"to"`
	Requests uint32 `json:"requests,omitempty"`
	Failures uint32 `json:"failures,omitempty"`
}

// ShedChanged says that an upstream's concurrency limit was set or lifted.
type ShedChanged struct {
	Upstream string `json:"upstream"`
	status.Shed
}

// RedisChanged says that Redis has started failing, or has recovered.
type RedisChanged struct {
	Up    bool   `json:"up"`
	Cause string `json:"cause,omitempty"`
}

// NewRedisChanged returns the change for the cause of a failure, or for nil on recovery.
func NewRedisChanged(cause error) RedisChanged {
	if cause == nil {
		return RedisChanged{Up: true}
	}
	return RedisChanged{Cause: cause.Error()}
}

// NATSChanged says that the node has lost NATS, or has it again.
type NATSChanged struct {
	Up bool `json:"up"`
}

func (NodeStarted) Kind() string    { return "node.started" }
func (NodeStopping) Kind() string   { return "node.stopping" }
func (ConfigApplied) Kind() string  { return "config.applied" }
func (ConfigRejected) Kind() string { return "config.rejected" }
func (BreakerChanged) Kind() string { return "breaker.changed" }
func (ShedChanged) Kind() string    { return "shed.changed" }
func (RedisChanged) Kind() string   { return "redis.changed" }
func (NATSChanged) Kind() string    { return "nats.changed" }

func (NodeStarted) Trouble() bool      { return false }
func (NodeStopping) Trouble() bool     { return false }
func (ConfigApplied) Trouble() bool    { return false }
func (ConfigRejected) Trouble() bool   { return true }
func (c BreakerChanged) Trouble() bool { return c.To == "open" }
func (c ShedChanged) Trouble() bool    { return c.Limit > 0 }
func (c RedisChanged) Trouble() bool   { return !c.Up }
func (c NATSChanged) Trouble() bool    { return !c.Up }
