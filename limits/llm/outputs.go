package llm

import lru "github.com/hashicorp/golang-lru/v2"

const (
	// MaxModels bounds what is kept by a model's name, which is the caller's text.
	MaxModels = 1024
	// firstGuess is the output of a model that has not been heard yet.
	firstGuess = 256
)

// Outputs learns how much each of an upstream's models says when it has no cap. It is safe for concurrent use.
type Outputs struct{ usual *lru.Cache[string, float64] }

// NewOutputs returns one that knows no model.
func NewOutputs() *Outputs {
	usual, _ := lru.New[string, float64](MaxModels) // fails only for a size under 1
	return &Outputs{usual}
}

// Expect returns the tokens to reserve for one completion.
func (o *Outputs) Expect(model string) int64 {
	if usual, known := o.usual.Get(model); known {
		return int64(usual) + 1
	}
	return firstGuess
}

// Learn takes the length of a whole completion. It rises faster than it falls, since reserving too little overruns a
// budget and reserving too much only delays.
func (o *Outputs) Learn(model string, tokens int64) {
	usual, weight := float64(o.Expect(model)-1), 0.05
	if float64(tokens) > usual {
		weight = 0.2
	}
	o.usual.Add(model, usual+weight*(float64(tokens)-usual))
}
