package gate

import (
	"context"
	"slices"
	"testing"
)

type witness struct {
	name     string
	calls    *[]string
	refusal  *Refusal
	panicsIn string
}

func (w witness) note(call string) {
	*w.calls = append(*w.calls, call+" "+w.name)
	if w.panicsIn == call {
		panic(w.name)
	}
}

func (w witness) Admit(context.Context, *Request) (Hold, *Refusal) {
	w.note("admit")
	return w, w.refusal
}
func (w witness) Headers(Result) { w.note("headers") }
func (w witness) Done(Result)    { w.note("done") }

func TestHoldsEndExactlyOnceAndInReverse(t *testing.T) {
	for name, c := range map[string]struct {
		second witness
		want   []string
	}{
		"when all admit": {witness{}, []string{
			"admit a", "admit b", "admit c", "headers c", "headers b", "headers a", "done c", "done b", "done a",
		}},
		"when one refuses":         {witness{refusal: &Refusal{}}, []string{"admit a", "admit b", "done a"}},
		"when one panics in Admit": {witness{panicsIn: "admit"}, []string{"admit a", "admit b", "done a"}},
		"when one panics in Done": {witness{panicsIn: "done"}, []string{
			"admit a", "admit b", "admit c", "headers c", "headers b", "headers a", "done c", "done b", "done a",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var calls []string
			var holds Holds
			c.second.name, c.second.calls = "b", &calls
			func() {
				defer func() { _ = recover() }()
				defer holds.Done(Result{})
				if holds.Admit(t.Context(), Chain{witness{name: "a", calls: &calls}, c.second, witness{name: "c", calls: &calls}}, nil) == nil {
					holds.Headers(Result{})
				}
			}()
			holds.Done(Result{})
			if !slices.Equal(calls, c.want) {
				t.Errorf("got %q, want %q", calls, c.want)
			}
		})
	}
}
