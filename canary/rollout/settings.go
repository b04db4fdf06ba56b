package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/units"
)

const (
	defaultHold                           = 10 * time.Minute
	defaultErrorMargin, defaultSlowMargin = 0.01, 0.05
	maxSteps                              = 100
)

var defaultSteps = []units.Percent{0.05, 0.25, 0.5, 1}

// Settings is a `rollout`.
type Settings struct {
	Candidate string          `yaml:"candidate" doc:"The release that users are moved to. Required."`
	ID        string          `yaml:"id" doc:"Tells this rollout from an earlier one of the same two releases. Default: none."`
	Start     Trigger         `yaml:"start" doc:"With manual, the candidate stays at 0% until an operator starts it. Default: auto."`
	Steps     []units.Percent `yaml:"steps" doc:"The candidate's shares of users, in order. Default: [5%, 25%, 50%, 100%]."`
	Hold      units.Duration  `yaml:"hold" doc:"The least time at each step. Default: 10m."`
	Margins   Margins         `yaml:"margins" doc:"How much worse the candidate may be and still be promoted."`
}

// Margins are in percentage points of requests.
type Margins struct {
	Errors units.Percent `yaml:"errors" doc:"How many points more of its requests may fail. Default: 1%."`
	Slow   units.Percent `yaml:"slow" doc:"How many points more of its replies may be slow. Default: 5%."`
}

// Trigger says whether a rollout waits for an operator.
type Trigger string

const manual Trigger = "manual"

// Choices returns the words that `start` takes.
func (*Trigger) Choices() []string { return []string{"auto", string(manual)} }

// Check reports what is wrong with the settings, given the names of the upstream's releases.
func (s Settings) Check(at *check.Field, baseline string, releases []string) {
	switch candidate := at.Key("candidate"); {
	case !at.Require("candidate", releases[len(releases)-1]):
	case !slices.Contains(releases, s.Candidate):
		candidate.NoSuch("release", s.Candidate, slices.Values(releases))
	case s.Candidate == baseline:
		candidate.Errorf("%s is the baseline; name the next release, or remove `rollout` if it is done", candidate.Word())
	}
	if err := check.Name(s.ID); err != nil && at.Key("id").Present() && at.Key("id").Known() {
		at.Key("id").Errorf("%v", err)
	}
	for key, margin := range map[string]units.Percent{"errors": s.Margins.Errors, "slow": s.Margins.Slow} {
		if field := at.Key("margins").Key(key); field.Present() && field.Known() && margin == 0 {
			field.Errorf("is 0, and no evidence can exclude all harm; give a margin such as 0.5%%")
		}
	}
	if steps := at.Key("steps"); steps.Present() && steps.Known() {
		s.checkSteps(steps)
	}
}

func (s Settings) checkSteps(at *check.Field) {
	if len(s.Steps) == 0 || len(s.Steps) > maxSteps {
		at.Errorf("needs from 1 to %d steps, as in [5%%, 25%%, 50%%, 100%%]", maxSteps)
	}
	for i, step := range s.Steps {
		switch field := at.Index(i); {
		case !field.Known():
			return
		case step == 0:
			field.Errorf("gives the candidate nobody to be judged by; to wait at 0%%, use `start: manual`")
		case i == 0 && step == 1:
			field.Errorf("leaves no baseline to compare with; begin with a smaller step")
		case i > 0 && step <= s.Steps[i-1]:
			field.Errorf("%s is not above the step before; each is the candidate's whole share", field.Word())
		}
	}
}

// Plan is a rollout as the settings ask for it.
type Plan struct {
	Identity
	Manual  bool
	Steps   []float64
	Hold    time.Duration
	Margins Margins
}

// Identity tells rollouts apart. Their other settings can be edited while they run.
type Identity struct {
	Upstream  string `json:"upstream"`
	Baseline  string `json:"baseline"`
	Candidate string `json:"candidate"`
	ID        string `json:"id,omitempty"`
}

// Name is the rollout's salt, and names its state.
func (i Identity) Name() string {
	return strings.TrimSuffix(strings.Join([]string{i.Upstream, i.Baseline, i.Candidate, i.ID}, ":"), ":")
}

// Plan fills in the defaults.
func (s Settings) Plan(upstream, baseline string) *Plan {
	p := &Plan{
		Identity: Identity{upstream, baseline, s.Candidate, s.ID}, Manual: s.Start == manual, Hold: s.Hold.Or(defaultHold),
		Margins: Margins{cmp.Or(s.Margins.Errors, defaultErrorMargin), cmp.Or(s.Margins.Slow, defaultSlowMargin)},
	}
	if len(s.Steps) == 0 {
		s.Steps = defaultSteps
	}
	for _, step := range s.Steps {
		p.Steps = append(p.Steps, float64(step))
	}
	return p
}

// after returns the first step above a share, and false if there is none.
func (p *Plan) after(share float64) (float64, bool) {
	i := slices.IndexFunc(p.Steps, func(step float64) bool { return step > share })
	return p.Steps[max(i, 0)], i >= 0
}

// GetsCandidate reports whether the user who drew a lot is within a share. A larger share keeps all of them.
func GetsCandidate(lot uint64, share float64) bool { return float64(lot>>11)/(1<<53) < share }
