package rollout

import "math"

const (
	// alarmRisk is the most that the tests on users, over all steps, roll back a harmless release. The rest of 5% is left
	// to the bounds and the streak.
	alarmRisk = 0.045
	// errorsPart of that goes to errors. Slow replies are commoner, and so need less.
	errorsPart = 0.85
	// boundRisk is the most that a bound is ever wrong, however often it is looked at.
	boundRisk = 0.05
	// The bounds are tightest from about so many users on the smaller side.
	tunedUsers = 500
	// lagMargins is the margin for lagging replies, in those for slow ones. Many replies lag, so a narrow one would take
	// many users to prove.
	lagMargins = 4
)

// Evidence is what the fleet has seen of one step.
type Evidence struct {
	Share             float64    `json:"share" doc:"The candidate's part of users in that step"`
	Baseline          Side       `json:"baseline"`
	Candidate         Side       `json:"candidate"`
	Errors            Comparison `json:"errors"`
	Slow              Comparison `json:"slow"`
	Lagging           Comparison `json:"lagging" doc:"Of replies that took over 1.5 times the baseline's median. It has no alarm"`
	FailingStreak     int        `json:"failing_streak,omitempty" doc:"Set if the candidate's latest requests have all failed while the baseline served: how many"`
	Followed          float64    `json:"followed" doc:"The part of users who are followed one by one, and whom the counts of users are of. It is 1 up to 200,000"`
	NewUsersPerMinute float64    `json:"new_users_per_minute" doc:"How fast the candidate has lately gained users"`
}

// Side is one release's counts.
type Side struct {
	Users           int   `json:"users"`
	UsersWithErrors int   `json:"users_with_errors"`
	UsersWithSlow   int   `json:"users_with_slow"`
	Requests        int64 `json:"requests"`
	Errors          int64 `json:"errors"`
	Timed           int64 `json:"timed" doc:"The requests that could be called slow or not"`
	Slow            int64 `json:"slow"`
	Lagging         int64 `json:"lagging"`
}

// Comparison is of one kind of failure. All its rates are from 0 to 1, and the differences are the candidate's less the
// baseline's.
type Comparison struct {
	Baseline  float64 `json:"baseline" doc:"The average user's rate"`
	Candidate float64 `json:"candidate"`
	Lower     float64 `json:"lower" doc:"The bounds of the difference, each 95% sure however often it is looked at"`
	Upper     float64 `json:"upper"`
	Overall   float64 `json:"overall" doc:"The difference over all requests, in which busy users weigh more"`
	Margin    float64 `json:"margin" doc:"Upper and overall must be under this for the step to pass"`
	Alarm     float64 `json:"alarm" doc:"How far the users who were hit point to the candidate. At 1 it is rolled back"`
	// Of the variance, one part shrinks with the users and one with their square.
	z, variance, unseen float64
}

func (c Comparison) passes() bool { return c.Upper < c.Margin && c.Overall < c.Margin }

func (p *Plan) weigh(t *tally) Evidence {
	side := func(i int) Side {
		total := t.totals[i]
		return Side{t.errors[i].users, t.errors[i].hit, t.slow[i].hit, total.Requests, total.Failed, total.Timed, total.Slow, total.Lagging}
	}
	e := Evidence{Share: t.share, Baseline: side(baseline), Candidate: side(candidate), Followed: math.Ldexp(1, -t.halvings)}
	e.Errors, e.Slow, e.Lagging = compare(t.errors), compare(t.slow), compare(t.lagging)
	e.Errors.Overall = ratio(e.Candidate.Errors, e.Candidate.Requests) - ratio(e.Baseline.Errors, e.Baseline.Requests)
	e.Slow.Overall = ratio(e.Candidate.Slow, e.Candidate.Timed) - ratio(e.Baseline.Slow, e.Baseline.Timed)
	e.Lagging.Overall = ratio(e.Candidate.Lagging, e.Candidate.Timed) - ratio(e.Baseline.Lagging, e.Baseline.Timed)

	// A small step cannot prove much, and leads only to a larger one. The last must meet the margins themselves.
	widening := 1.0
	if next, found := p.after(t.share); found && next < 1 {
		widening = max(1, 1/(3*t.share))
	}
	e.Errors.Margin, e.Slow.Margin = min(1, float64(p.Margins.Errors)*widening), min(1, float64(p.Margins.Slow)*math.Sqrt(widening))
	e.Lagging.Margin = min(1, lagMargins*e.Slow.Margin)

	// A margin above its default accepts some harm, of which the alarm would take any.
	risk := p.riskAt(t.share)
	if p.Margins.Errors <= defaultErrorMargin {
		e.Errors.Alarm = suspicion(t.errors, t.share) * risk * errorsPart
	}
	if p.Margins.Slow <= defaultSlowMargin {
		e.Slow.Alarm = suspicion(t.slow, t.share) * risk * (1 - errorsPart)
	}
	return e
}

// riskAt gives most of the risk to the first step, where most harm shows, and the rest evenly to the others.
func (p *Plan) riskAt(share float64) float64 {
	const firstPart = 2.0 / 3
	if share <= p.Steps[0] {
		return alarmRisk * firstPart
	}
	judged := len(p.Steps)
	if p.Steps[judged-1] == 1 {
		judged--
	}
	return alarmRisk * (1 - firstPart) / float64(max(judged-1, 1))
}

func ratio(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

// suspicion tests whether more of the users who were hit are on the candidate than its share would have it. It averages
// the likelihood ratios of some multiples of the risk, so for a harmless release it ever reaches x with a chance of at
// most 1/x (Lindon and Malek, arXiv 2011.03567).
func suspicion(sides [2]rates, share float64) (mean float64) {
	const largest = 30 // keeps the figure finite
	own, all := float64(sides[candidate].hit), float64(sides[candidate].hit+sides[baseline].hit)
	for _, m := range [...]struct{ times, weight float64 }{{2, 0.25}, {3, 0.4}, {6, 0.25}, {64, 0.1}} {
		mean += m.weight * math.Exp(min(own*math.Log(m.times)-all*math.Log(1-share+share*m.times), largest))
	}
	return mean
}

// compare bounds the difference with a normal mixture, which allows for constant looking. Each side's variance has one
// more user who always fails: so few users prove little, even if none of them has seen a failure.
func compare(sides [2]rates) Comparison {
	c := Comparison{Lower: -1, Upper: 1}
	var means [2]float64
	for i, r := range sides {
		n := float64(max(r.users, 1))
		if r.hit > 0 { // or else the sum is what rounding has left
			means[i] = r.sum / n
		}
		c.variance, c.unseen = c.variance+max(r.squares/n-means[i]*means[i], 0)/n, c.unseen+1/(n*n)
	}
	c.Baseline, c.Candidate = means[baseline], means[candidate]
	if users := min(sides[baseline].users, sides[candidate].users); users > 0 {
		c.z = deviations(float64(users))
		width := c.z * math.Sqrt(c.variance+c.unseen)
		c.Lower, c.Upper = max(c.Candidate-c.Baseline-width, -1), min(c.Candidate-c.Baseline+width, 1)
	}
	return c
}

// deviations is how many standard errors wide a bound is.
func deviations(users float64) float64 {
	information := 1 + 10*users/tunedUsers
	return math.Sqrt(2 * information / (information - 1) * math.Log(1+math.Sqrt(information)/(2*boundRisk)))
}

// usersNeeded estimates how many the candidate must have for the bound to come under the margin, if the rates stay as
// they are. It returns false if they are too far apart for that.
func (c Comparison) usersNeeded(has int) (int, bool) {
	room := c.Margin - max(c.Candidate-c.Baseline, 0)
	if room <= 0 || c.Overall >= c.Margin || c.z == 0 {
		return 0, false
	}
	times := 1.0
	for deviations(float64(has)*times)*math.Sqrt(c.variance/times+c.unseen/(times*times)) >= room {
		if times *= 1.05; times > 1e6 {
			return 0, false
		}
	}
	return int(math.Ceil(float64(has) * max(times, 1.05))), true
}
