package rollout

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Verdict is what should become of a running rollout.
type Verdict struct {
	// Action is empty if it should hold.
	Action Action
	// Why says what the evidence shows or, for a hold, what is missing.
	Why string
	// Wait is about how long a hold will last, or zero if that cannot be said.
	Wait time.Duration
}

// kind is one kind of failure.
type kind struct {
	Comparison
	name, one string
	// margin is the settings' own, and hit the users who met it by side. Only an alarm tells of one and hit.
	margin float64
	hit    [2]int
}

func (p *Plan) kinds(e *Evidence) []kind {
	return []kind{
		{e.Errors, "errors", "an error", float64(p.Margins.Errors), [2]int{e.Baseline.UsersWithErrors, e.Candidate.UsersWithErrors}},
		{e.Slow, "slow replies", "a slow reply", float64(p.Margins.Slow), [2]int{e.Baseline.UsersWithSlow, e.Candidate.UsersWithSlow}},
		{Comparison: e.Lagging, name: "lagging replies", margin: lagMargins * float64(p.Margins.Slow)},
	}
}

// Judge decides on a rollout that is running or paused. A pause holds back all but a rollback.
func (p *Plan) Judge(state State, e *Evidence, now time.Time) Verdict {
	if harm := p.harm(e); harm != "" {
		return Verdict{Action: RollBack, Why: harm}
	}
	next, more := p.after(state.Share)
	missing, left := p.missing(e), p.Hold-now.Sub(state.Since)
	switch {
	case state.Phase == Paused:
		return Verdict{Why: "it is paused; harm still rolls it back, and `tidegate rollout start` lets it go on"}
	case missing.Why != "":
		if missing.Wait > 0 {
			missing.Wait = max(missing.Wait, left)
		}
		return missing
	case !more:
		return Verdict{Why: "the last step has passed, and is under 100%; `tidegate rollout promote` ends it"}
	case left > 0:
		return Verdict{Why: "the evidence is enough, and the hold of " + p.Hold.String() + " is not over", Wait: left}
	}
	v := Verdict{Action: Advance, Why: fmt.Sprintf("with %s at %s, %s is worse by at most %s in errors and %s in slow replies",
		users(e.Candidate.Users), Percent(e.Share), p.Candidate, points(max(e.Errors.Upper, 0)), points(max(e.Slow.Upper, 0)))}
	if next == 1 {
		v.Action = Promote
	}
	return v
}

func (p *Plan) harm(e *Evidence) string {
	if e.FailingStreak > 0 {
		return fmt.Sprintf("the last %d requests to %s all failed, while %s served", e.FailingStreak, p.Candidate, p.Baseline)
	}
	for _, k := range p.kinds(e) {
		rates := fmt.Sprintf("%s are %s on %s against %s on %s", k.name, Percent(k.Candidate), p.Candidate, Percent(k.Baseline), p.Baseline)
		if k.Alarm >= 1 {
			return fmt.Sprintf("%s; it has %s of the users, and %d of the %d who saw %s", rates, Percent(e.Share), k.hit[candidate], k.hit[candidate]+k.hit[baseline], k.one)
		}
		if k.Lower > k.margin {
			return fmt.Sprintf("%s; it is worse by at least %s, and the margin is %s", rates, points(k.Lower), points(k.margin))
		}
	}
	return ""
}

// missing returns the hold that will last longest, or the zero verdict if the evidence is enough.
func (p *Plan) missing(e *Evidence) (longest Verdict) {
	switch {
	case e.Candidate.Requests == 0:
		return Verdict{Why: p.Candidate + " has had no request yet in this step"}
	case e.Baseline.Requests == 0:
		return Verdict{Why: p.Baseline + " has had no request yet in this step, so there is nothing to compare with"}
	}
	for _, k := range p.kinds(e) {
		if k.passes() {
			continue
		}
		v := p.shortfall(k, e)
		if v.Wait == 0 {
			return v
		}
		if v.Wait > longest.Wait {
			longest = v
		}
	}
	return longest
}

func (p *Plan) shortfall(k kind, e *Evidence) Verdict {
	needed, reachable := k.usersNeeded(e.Candidate.Users)
	switch {
	case k.z == 0:
		return Verdict{Why: fmt.Sprintf("there are too few replies yet to compare %s; a route needs %d from %s first", k.name, leastReplies, p.Baseline)}
	case !reachable:
		return Verdict{Why: fmt.Sprintf("%s looks worse by %s in %s, and the margin is %s, but that may be chance; more users will tell",
			p.Candidate, points(max(k.Candidate-k.Baseline, k.Overall)), k.name, points(k.Margin))}
	}
	v := Verdict{Why: fmt.Sprintf("%s could still be worse by %s in %s, and the margin is %s; it has %s and needs about %d",
		p.Candidate, points(k.Upper), k.name, points(k.Margin), users(e.Candidate.Users), needed)}
	const longestWait = 365 * 24 * time.Hour
	if minutes := float64(needed-e.Candidate.Users) / e.NewUsersPerMinute; minutes < longestWait.Minutes() {
		v.Wait = max(time.Duration(minutes*float64(time.Minute)), time.Second)
	} else {
		v.Why += ", and no new ones are coming; use a finer `sticky`, wider `margins` or `tidegate rollout promote`"
	}
	return v
}

// Percent writes a share from 0 to 1 for people.
func Percent(share float64) string { return digits(100*share) + "%" }

func points(difference float64) string { return plural(digits(100*difference), "point") }

func users(count int) string { return plural(strconv.Itoa(count), "user") }

func plural(number, noun string) string {
	if number != "1" {
		noun += "s"
	}
	return number + " " + noun
}

// digits keeps three, and never an exponent.
func digits(number float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(math.Round(number*1e4)/1e4, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
