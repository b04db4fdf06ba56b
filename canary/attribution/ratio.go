package attribution

import "math"

const (
	// ratioAlarm is the chance that a sound comparison ever raises the alarm.
	ratioAlarm = 0.001
	// ratioPrior is how many users' worth of belief the alternative puts on the weights. It affects only the power.
	ratioPrior = 100
)

// testRatio tests each stratum's users against its weights. The k-th gets 1/k(k+1) of the chance, which adds up to all
// of it however many follow.
func testRatio(strata []*stratum) SampleRatio {
	p := 1.0
	for i, s := range strata {
		p = min(p, float64((i+1)*(i+2))*math.Exp(-ratioEvidence(s.Users, s.Shares)))
	}
	return SampleRatio{Alarm: p <= ratioAlarm, P: p}
}

// ratioEvidence returns the log of how much likelier the counts are under a Dirichlet mixture of shares than under the
// given ones. That ratio is a martingale, so it ever reaches 1/p with a chance of p at most.
func ratioEvidence(users []int64, shares []float64) float64 {
	logGamma := func(x float64) float64 {
		value, _ := math.Lgamma(x)
		return value
	}
	var evidence, all, prior float64
	for i, share := range shares {
		n, belief := float64(users[i]), ratioPrior*share
		evidence += logGamma(belief+n) - logGamma(belief) - n*math.Log(share)
		all, prior = all+n, prior+belief
	}
	return evidence + logGamma(prior) - logGamma(prior+all)
}
