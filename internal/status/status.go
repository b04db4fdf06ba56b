// Package status defines what a node says about itself. The admin API serves it and the gauges derive from it.
package status

import "time"

// Node is the state of one gateway process.
type Node struct {
	ID          string      `json:"id" doc:"Different for each process; the last part of its events' source"`
	Version     string      `json:"version"`
	Fleet       string      `json:"fleet"`
	StartedAt   time.Time   `json:"started_at"`
	Ready       bool        `json:"ready"`
	Config      Config      `json:"config"`
	Redis       Service     `json:"redis"`
	NATS        Service     `json:"nats"`
	Connections Connections `json:"connections"`
	Traffic
	Dropped map[string]uint64 `json:"dropped" doc:"Log lines, spans and events that were not delivered, by queue"`
}

// Config is the state of the settings.
type Config struct {
	File      string    `json:"file"`
	Revision  uint64    `json:"revision" doc:"Counts the settings that this process has applied, from 1"`
	AppliedAt time.Time `json:"applied_at"`
	Error     string    `json:"error,omitempty" doc:"Why the file as it stands is not the one serving"`
}

// Service is the state of something that the node uses and can serve without.
type Service struct {
	External bool `json:"external" doc:"False if the node does this work in its own process"`
	Up       bool `json:"up"`
}

// Connections counts those of all listeners but the admin's.
type Connections struct {
	Open int64 `json:"open"`
	Max  int64 `json:"max"`
}

// Traffic is the state of the chain.
type Traffic struct {
	Routes       int                  `json:"routes"`
	InFlight     int64                `json:"in_flight"`
	Counters     Counters             `json:"counters"`
	Upstreams    []Upstream           `json:"upstreams"`
	Certificates map[string]time.Time `json:"certificates,omitempty" doc:"When the certificate files for each name expire"`
}

// Counters is the state of the table of limit counters.
type Counters struct {
	Keys       int    `json:"keys"`
	Overflowed uint64 `json:"overflowed" doc:"Requests that shared a counter because the table was full"`
}

// Upstream is the state of one upstream.
type Upstream struct {
	Name     string    `json:"name"`
	Shed     *Shed     `json:"shed,omitempty"`
	Releases []Release `json:"releases"`
}

// Shed is the state of an upstream's shedder.
type Shed struct {
	Limit      int     `json:"limit" doc:"0 while the upstream is not overloaded"`
	InFlight   int     `json:"in_flight"`
	BaselineMS float64 `json:"baseline_ms"`
	LatencyMS  float64 `json:"latency_ms"`
	Why        string  `json:"why" doc:"The reason for the last control step"`
}

// Release is the state of one release.
type Release struct {
	Name      string   `json:"name"`
	Share     float64  `json:"share" doc:"The part of users that the weights send here, from 0 to 1"`
	Endpoints []string `json:"endpoints"`
	Breaker   string   `json:"breaker,omitempty" enum:"closed,open,half_open"`
}
