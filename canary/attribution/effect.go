package attribution

import (
	"fmt"
	"slices"
)

// metric is a figure that each user has.
type metric struct {
	name string
	// of returns its sum and the sum of its squares.
	of func(sums) (sum, squares float64)
}

var (
	conversionRate = metric{"conversion rate", func(s sums) (float64, float64) { return float64(s.Converted), float64(s.Converted) }}
	valuePerUser   = metric{"value per user", func(s sums) (float64, float64) { return s.Value, s.Squares }}
)

func (s *stratum) sample(goal string, arm int, m metric) sample {
	sums := s.sums(goal, arm)
	sum, squares := m.of(sums)
	return sample{float64(s.Users[arm]), float64(sums.Converted), sum, squares}
}

func (c *comparison) effect(arm int, goal string, m metric, health Health) *Effect {
	control, strata := slices.Index(c.Arms, c.Control), make([]pair, len(c.Strata))
	for i, s := range c.Strata {
		strata[i] = pair{s.sample(goal, arm, m), s.sample(goal, control, m)}
	}
	e := &Effect{}
	e.Difference, e.Lift = compare(strata, alpha/float64(len(c.Arms)-1))
	switch {
	case health.Status == alarm:
		e.Verdict = Withheld
	case e.Difference == nil:
		e.Verdict = TooFew
	case e.Difference.Low > 0:
		e.Verdict = Higher
	case e.Difference.High < 0:
		e.Verdict = Lower
	default:
		e.Verdict = Undecided
	}
	e.Summary = e.summarise(fmt.Sprintf("%s: the %s of %s", goal, m.name, c.Arms[arm]), c.Control)
	return e
}

func (e *Effect) summarise(subject, control string) string {
	var size string
	if e.Lift != nil {
		size = "; the lift is " + e.Lift.String()
	}
	switch e.Verdict {
	case Withheld:
		return subject + " gets no verdict, since the data cannot be trusted."
	case TooFew:
		return fmt.Sprintf("%s cannot be judged yet; that needs %d users in each arm under the same weights, and %d in all who converted.", subject, fewestUsers, fewestConverted)
	case Undecided:
		return fmt.Sprintf("%s cannot yet be told from that of %s%s.", subject, control, size)
	}
	return fmt.Sprintf("%s is %s than that of %s%s.", subject, e.Verdict, control, size)
}

// String writes a lift in percent.
func (i Interval) String() string {
	return fmt.Sprintf("%+.1f%% (%+.1f%% to %+.1f%%)", 100*i.Estimate, 100*i.Low, 100*i.High)
}
