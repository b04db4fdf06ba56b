package attribution

import "math"

const (
	// alpha is the chance that a goal's intervals ever miss, shared among the arms.
	alpha = 0.05
	// typicalLift is the size of lift for which intervals are narrowest. They are valid for any.
	typicalLift = 0.3
	// Below these, the normal approximation is not trusted.
	fewestUsers, fewestConverted = 30, 10
	// spareConversions is how many more conversions each arm's variance allows for, as in Agresti and Coull's interval.
	// Without them, an arm that has had none by chance would look certain.
	spareConversions = 2
)

// sample is one arm in one stratum. Each user has one figure, which is 0 unless they converted.
type sample struct{ users, converted, sum, squares float64 }

func (s sample) plus(o sample) sample {
	return sample{s.users + o.users, s.converted + o.converted, s.sum + o.sum, s.squares + o.squares}
}

func (s sample) variance() float64 {
	mean := s.sum / s.users
	return max(0, s.squares/s.users-mean*mean)
}

// pair is an arm and the control, in one stratum.
type pair struct{ arm, control sample }

// estimate is a mean and the variance of that mean.
type estimate struct{ mean, variance float64 }

// add takes a stratum's mean. Its variance is never below that of both arms together, because a small sample of
// skewed values usually lacks the large ones, and with them its true spread.
func (e *estimate) add(s, both sample, weight float64) {
	e.mean += weight * s.sum / s.users
	e.variance += weight * weight * max(s.variance(), both.variance()) / s.users
}

// combine averages the strata with the same weights for both arms, Mantel and Haenszel's. Pooling them instead would
// credit the arm whose share grew with whatever else changed over that time.
func combine(strata []pair) (arm, control estimate, enough bool) {
	var arms, controls sample
	var weights float64
	for _, p := range strata {
		if p.arm.users == 0 || p.control.users == 0 {
			continue
		}
		both := p.arm.plus(p.control)
		weight := p.arm.users * p.control.users / both.users
		arm.add(p.arm, both, weight)
		control.add(p.control, both, weight)
		arms, controls, weights = arms.plus(p.arm), controls.plus(p.control), weights+weight
	}
	all := arms.plus(controls)
	if min(arms.users, controls.users) < fewestUsers || all.converted < fewestConverted || all.squares <= 0 {
		return arm, control, false
	}
	finish := func(e estimate, users float64) estimate {
		return estimate{e.mean / weights, e.variance/(weights*weights) + spareConversions*all.squares/all.converted/(users*users)}
	}
	return finish(arm, arms.users), finish(control, controls.users), true
}

// boundary returns how many standard errors an estimate stays within at every look, but for the given chance. It is
// Robbins's normal mixture, on the scale of the lift.
func boundary(arm, control estimate, chance float64) float64 {
	// Means that are near 0, as with refunds, give no scale. This floor keeps the boundary finite.
	const leastInformation = 0.1
	scale := (math.Abs(arm.mean) + math.Abs(control.mean)) / 2
	information := max(typicalLift*typicalLift*scale*scale/(arm.variance+control.variance), leastInformation)
	return math.Sqrt((1 + 1/information) * (math.Log1p(information) - 2*math.Log(chance)))
}

// compare returns the difference of an arm from the control, and the lift. The first is nil if there are too few, and
// the second also while the control's mean may be 0.
func compare(strata []pair, chance float64) (difference, lift *Interval) {
	arm, control, enough := combine(strata)
	if !enough {
		return nil, nil
	}
	z := boundary(arm, control, chance)
	gap, margin := arm.mean-control.mean, z*math.Sqrt(arm.variance+control.variance)
	difference = &Interval{gap, gap - margin, gap + margin}
	// Fieller's interval: the ratios r for which arm − r × control is within the boundary. So it leaves out a lift of 0
	// exactly when the difference does, and still works for an arm with no conversions.
	a, b, c := control.mean*control.mean-z*z*control.variance, arm.mean*control.mean, arm.mean*arm.mean-z*z*arm.variance
	if control.mean <= 0 || a <= 0 {
		return difference, nil
	}
	root := math.Sqrt(max(0, b*b-a*c))
	lift = &Interval{arm.mean/control.mean - 1, (b-root)/a - 1, (b+root)/a - 1}
	if arm.mean >= 0 {
		lift.Low = max(lift.Low, -1)
	}
	return difference, lift
}
