// Package status defines what a node says about itself. The admin API serves it and the gauges derive from it.
package status

import "time"

// Node is the state of one gateway process.
type Node struct {
	Member
	Fleet       string      `json:"fleet"`
	Connections Connections `json:"connections"`
	Traffic
	Dropped map[string]uint64 `json:"dropped" doc:"Log lines, spans and events that were not delivered, by queue"`
}

// Member is what a node tells the rest of its fleet.
type Member struct {
	ID        string    `json:"id" doc:"Different for each process; the last part of its events' source"`
	Host      string    `json:"host"`
	Admin     string    `json:"admin" doc:"The address of its admin listener"`
	RLS       string    `json:"rls,omitempty" doc:"The address of its rate limit service"`
	Version   string    `json:"version"`
	StartedAt time.Time `json:"started_at"`
	Ready     bool      `json:"ready"`
	Config    Config    `json:"config"`
	Actions   uint64    `json:"actions" doc:"The number of the last operator's action that is in effect on it"`
	Redis     Service   `json:"redis"`
	NATS      Service   `json:"nats"`
	Problems  []string  `json:"problems,omitempty" doc:"What it cannot store or follow at the moment"`
	SeenAt    time.Time `json:"seen_at,omitzero" doc:"When it was last heard from"`
	Silent    bool      `json:"silent,omitempty" doc:"It has not been heard from for some seconds, and the rest is as it last said"`
}

// Config is the state of the settings.
type Config struct {
	Source    string    `json:"source" enum:"file,nats"`
	File      string    `json:"file"`
	Revision  uint64    `json:"revision" doc:"The one that is serving; 0 while a node has had none from its fleet"`
	Saved     uint64    `json:"saved" doc:"The latest revision that the node knows of"`
	AppliedAt time.Time `json:"applied_at"`
	Error     string    `json:"error,omitempty" doc:"Why the settings as they are saved are not the ones serving"`
}

// Service is the state of something that the node uses and can serve without.
type Service struct {
	External bool   `json:"external" doc:"False if the node does this work in its own process"`
	Up       bool   `json:"up"`
	Cause    string `json:"cause,omitempty" doc:"Why it is down, where that is known"`
}

// Connections counts those of all listeners but the admin's.
type Connections struct {
	Open int64 `json:"open"`
	Max  int64 `json:"max"`
}

// Traffic is the state of the chain.
type Traffic struct {
	Routes    int      `json:"routes"`
	InFlight  int64    `json:"in_flight"`
	Counters  Counters `json:"counters"`
	Protect   Load     `json:"protect"`
	CallBytes int64    `json:"llm_memory_bytes" doc:"What the bodies of calls to language models hold"`
	Protection
	Certificates map[string]time.Time `json:"certificates,omitempty" doc:"When the certificate files for each name expire"`
}

// Load is what the node's protection of itself goes by, and what it is doing.
type Load struct {
	Acting           bool    `json:"acting" doc:"It has refused requests in the last two seconds, or is about to"`
	Why              string  `json:"why,omitempty" enum:"cpu,memory,in_flight,rate"`
	CPU              float64 `json:"cpu" doc:"The share of its cores that the process uses, from 0 to 1"`
	Cores            float64 `json:"cores" doc:"The least of its affinity, GOMAXPROCS and its container's quota"`
	Throttled        float64 `json:"throttled" doc:"The share of periods in which the quota ran out"`
	LagMS            float64 `json:"lag_ms" doc:"How long a readable socket waits to be read"`
	Queued           int64   `json:"queued" doc:"An estimate of the requests that wait for the CPU"`
	Rate             int64   `json:"rate" doc:"Requests that arrive each second"`
	Allowance        int64   `json:"allowance" doc:"Requests let in each second while it is out of CPU, and otherwise 0"`
	MemoryBytes      int64   `json:"memory_bytes"`
	MemoryLimitBytes int64   `json:"memory_limit_bytes" doc:"GOMEMLIMIT or the container's limit; 0 without either"`
}

// Protection is how the node stands toward its upstreams.
type Protection struct {
	Upstreams     []Upstream     `json:"upstreams"`
	RouteBreakers []RouteBreaker `json:"route_breakers,omitempty"`
}

// RouteBreaker is the state of a route's own breaker.
type RouteBreaker struct {
	Route  string `json:"route"`
	State  string `json:"state" enum:"closed,open,half_open"`
	Forced bool   `json:"forced,omitempty"`
}

// Counters is the state of the table of limit counters.
type Counters struct {
	Keys       int    `json:"keys"`
	Overflowed uint64 `json:"overflowed" doc:"Requests that shared a counter because the table was full"`
	RedisCalls uint64 `json:"redis_calls" doc:"Scripts sent to Redis"`
}

// Upstream is the state of one upstream.
type Upstream struct {
	Name     string    `json:"name"`
	Provider string    `json:"provider,omitempty" doc:"Set for an upstream of language models"`
	Shed     *Shed     `json:"shed,omitempty"`
	Releases []Release `json:"releases"`
	Rollout  *Rollout  `json:"rollout,omitempty"`
	Mirror   *Mirror   `json:"mirror,omitempty"`
}

// Mirror counts the copies of an upstream's requests.
type Mirror struct {
	Release   string           `json:"release" doc:"The one that gets the copies"`
	Same      int64            `json:"same" doc:"Copies that ended as the real request did"`
	Different int64            `json:"different"`
	CutOff    int64            `json:"cut_off" doc:"Those of either kind whose reply was too long to read to its end"`
	InFlight  int64            `json:"in_flight"`
	Skipped   map[string]int64 `json:"skipped" doc:"Requests that were drawn and not copied, by cause"`
}

// Rollout is where an upstream's rollout stands.
type Rollout struct {
	Candidate string `json:"candidate"`
	Phase     string `json:"phase" enum:"waiting,running,paused,promoted,rolled_back"`
	Decision  string `json:"decision,omitempty" doc:"The latest, in plain words"`
}

// Shed is the state of an upstream's shedder.
type Shed struct {
	Pool       string  `json:"pool,omitempty" doc:"If set, the figures are those of all upstreams in it"`
	Shedding   bool    `json:"shedding" doc:"The upstream is overloaded, and a limit has been learned"`
	Limit      int     `json:"limit" doc:"The most requests in flight: the learned limit, or else the max setting, or else 0"`
	InFlight   int     `json:"in_flight"`
	Queued     int     `json:"queued"`
	BaselineMS float64 `json:"baseline_ms"`
	LatencyMS  float64 `json:"latency_ms"`
	Why        string  `json:"why" doc:"The reason for the last control step"`
}

// Release is the state of one release.
type Release struct {
	Name      string    `json:"name"`
	Share     float64   `json:"share" doc:"The part of users that the weights send here, from 0 to 1"`
	Endpoints []string  `json:"endpoints"`
	Addresses []Address `json:"addresses" doc:"Those of the endpoints, as far as they have been looked up"`
	Breaker   string    `json:"breaker,omitempty" enum:"closed,open,half_open"`
	Forced    bool      `json:"forced,omitempty" doc:"An operator holds the breaker so"`
	// These are for an upstream of language models.
	Accounts      []Account         `json:"accounts,omitempty"`
	ModelBreakers map[string]string `json:"model_breakers,omitempty" doc:"The state of those that are not closed, by model"`
}

// Address is the state of one address of a release.
type Address struct {
	Address   string  `json:"address"`
	Condition string  `json:"condition" enum:"up,down,ejected" doc:"Down is by health checks, and ejected by failed requests"`
	Cause     string  `json:"cause,omitempty"`
	InFlight  int     `json:"in_flight"`
	Weight    float64 `json:"weight" doc:"Lower during a slow start"`
}
