package breaker

import (
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// streamGrace is how long a gRPC probe's status is waited for after its headers. Past that it is a stream that works.
const streamGrace = time.Second

// hold judges a request at its headers, so that a long stream is neither a late result nor an endless probe. A gRPC
// call is judged by its status, which comes last.
type hold struct {
	breaker       *Breaker
	era           uint64
	probe, judged bool
}

func (h *hold) Headers(result gate.Result) {
	if !result.Provisional {
		h.Done(result)
	} else if h.probe {
		time.AfterFunc(streamGrace, func() { h.Done(result) })
	}
}

func (h *hold) Done(result gate.Result) {
	b := h.breaker
	b.mu.Lock()
	defer b.mu.Unlock()
	if h.judged || h.era != b.era {
		return
	}
	h.judged = true
	delete(b.probes, h)
	failed, slow := result.Failed(), result.Sent && b.policy.slowAfter > 0 && result.Latency > b.policy.slowAfter
	answered := result.Status != 0 && result.Status != record.StatusClientLeft
	switch now := time.Now(); {
	case result.Retried:
		// One bad endpoint says nothing about the release while another is still to be tried.
	case !answered && !failed && !slow:
		// Nor does a caller who left early, or a refusal by a later gate.
	case h.probe && (failed || slow):
		b.trip(ProbeFailed, Evidence{}, now)
	case h.probe:
		// Any answer will do, or traffic that is all 404 would keep the breaker half-open.
		if b.passed++; b.passed >= b.policy.probes {
			b.move(Change{To: Closed, Why: ProbesPassed}, now)
		}
	case answered && !failed && result.Status >= http.StatusBadRequest:
		// A caller's own mistakes must neither open the breaker nor keep it closed.
	default:
		evidence := b.window.add(failed, slow)
		if why := b.policy.trips(evidence); why != "" && (failed || slow) {
			b.trip(why, evidence, now)
		}
	}
}
