package gate

import "context"

// Chain is gates in the order in which a request meets them.
type Chain []Gate

// Holds is what a chain has granted one request. The zero value is empty. Defer Done before calling Admit,
// so that the holds also end on a panic.
type Holds struct {
	held []Hold
	// room is where held starts.
	room [3]Hold
}

// Admit passes the request through the chain, stopping at the first refusal. The holds granted before a
// refusal stay until Done.
func (h *Holds) Admit(ctx context.Context, chain Chain, req *Request) *Refusal {
	for _, g := range chain {
		hold, refusal := g.Admit(ctx, req)
		if refusal != nil {
			return refusal
		}
		if hold != nil {
			if h.held == nil {
				h.held = h.room[:0]
			}
			h.held = append(h.held, hold)
		}
	}
	return nil
}

// Headers tells the holds, last first, that the reply's headers have arrived.
func (h *Holds) Headers(result Result) {
	for i := len(h.held) - 1; i >= 0; i-- {
		h.held[i].Headers(result)
	}
}

// Done ends the holds, last first. A hold that panics does not keep the others from ending, and a second
// call does nothing.
func (h *Holds) Done(result Result) {
	if len(h.held) == 0 {
		return
	}
	last := h.held[len(h.held)-1]
	h.held = h.held[:len(h.held)-1]
	defer h.Done(result)
	last.Done(result)
}
