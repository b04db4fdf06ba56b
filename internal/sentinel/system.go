package sentinel

import (
	"cmp"
	"errors"
)

var (
	errLoad      = errors.New("the load average counts other processes too; `protect.cpu` goes by the gateway's own CPU")
	errAverageRT = errors.New("a gateway's response time is mostly its upstreams'; give those `shed: adaptive`")
)

// system is the lowest threshold of each kind, since any one of Sentinel's rules refuses. Zero is none.
type system struct {
	cpu, inFlight, rate float64
	// blunt is set if a CPU rule was without the BBR check.
	blunt bool
}

func lower(bound *float64, to float64) { *bound = min(cmp.Or(*bound, to), to) }

func (s *system) boundCPU(share float64, bbr bool) error {
	if share <= 0 || share > 1 || percent(share) == "0%" {
		return errors.New("a CPU threshold is above 0 and at most 1")
	}
	lower(&s.cpu, share)
	s.blunt = s.blunt || !bbr
	return nil
}

func (s *system) boundInFlight(count float64) error { return lowerCount(&s.inFlight, count) }
func (s *system) boundRate(count float64) error     { return lowerCount(&s.rate, count) }

func lowerCount(bound *float64, count float64) error {
	err := checkCount(count)
	if err == nil {
		lower(bound, count)
	}
	return err
}

func (s *system) entry() entry {
	e := entry{name: "protect", notes: []string{"These now protect the gateway's own process, and not the service behind it."}}
	if s.cpu > 0 {
		e.set("cpu", percent(s.cpu))
	}
	if s.blunt {
		e.note("Above `cpu`, Sentinel refused everything. Tidegate always makes the BBR check, and refuses only while requests queue.")
	}
	if s.inFlight > 0 {
		e.set("in_flight", number(s.inFlight))
	}
	if s.rate > 0 {
		e.set("rate", number(s.rate)+"/s")
		e.note("`rate` is a bucket that holds one second's requests, where Sentinel has a window.")
	}
	return e
}
