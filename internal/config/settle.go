package config

import (
	"bytes"
	"os"
	"time"
)

// settleFor is how long a file written in place must stay the same. Half of one can be valid.
const settleFor = 500 * time.Millisecond

// version is the file as one reading found it.
type version struct {
	content []byte
	err     error
	info    os.FileInfo
}

func (v version) sameContent(other version) bool {
	return (v.err == nil) == (other.err == nil) && bytes.Equal(v.content, other.content)
}

// settler decides when a version is complete.
type settler struct {
	delivered, pending version
	changedAt          time.Time
	// swapped is true while the pending version is another file than the one before, and no write was seen.
	swapped bool
}

// observe takes each look at the file, whether it was written to since the last, and whether a write would
// have been noticed. It judges the version from the previous look, so that the event of a write that produced
// it has had time to arrive.
func (s *settler) observe(latest version, written, watching bool, now time.Time) (version, bool) {
	replaced := latest.info != nil && s.pending.info != nil && !os.SameFile(latest.info, s.pending.info)
	edited := written || !replaced && !latest.sameContent(s.pending)
	candidate := s.pending
	complete := !edited && (s.swapped || now.Sub(s.changedAt) >= settleFor)
	if replaced || edited {
		s.changedAt, s.swapped = now, watching && !edited && len(latest.content) > 0
	}
	s.pending = latest
	if !complete || candidate.sameContent(s.delivered) {
		return version{}, false
	}
	s.delivered = candidate
	return candidate, true
}
