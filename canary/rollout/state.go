// Package rollout judges a candidate release against the baseline, and says when to move users to it or back.
//
// It does no I/O and reads no clock. A [Witness] gathers evidence from records, [Plan.Judge] weighs it, and a [State]
// is what the fleet has decided.
package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxHistory bounds the decisions that a state keeps.
const maxHistory = 32

// Phase is where a rollout stands.
type Phase string

// The phases.
const (
	Waiting    Phase = "waiting"
	Running    Phase = "running"
	Paused     Phase = "paused"
	Promoted   Phase = "promoted"
	RolledBack Phase = "rolled_back"
)

// Live reports whether both releases have users, and so evidence is gathered.
func (p Phase) Live() bool { return p == Running || p == Paused }

// Action is a kind of decision.
type Action string

// The actions. An operator's rollback is an abort.
const (
	Start    Action = "start"
	Pause    Action = "pause"
	Advance  Action = "advance"
	Promote  Action = "promote"
	RollBack Action = "roll_back"
	Abort    Action = "abort"
)

// Itself is the author of what no operator did.
const Itself = "rollout"

// Decision is one change to a rollout.
type Decision struct {
	Time   time.Time `json:"time"`
	Action Action    `json:"action" enum:"start,pause,advance,promote,roll_back,abort"`
	Share  float64   `json:"share" doc:"The candidate's part of users afterwards, from 0 to 1"`
	By     string    `json:"by" doc:"The name of a token, or rollout for the gateway's own decision"`
	Why    string    `json:"why"`
}

// State is what has been decided of a rollout. It is stored.
type State struct {
	Identity
	Phase Phase   `json:"phase" enum:"waiting,running,paused,promoted,rolled_back"`
	Share float64 `json:"share" doc:"The candidate's part of users, from 0 to 1"`
	// Started is when it last left 0%, and Since when it came to this share.
	Started  time.Time  `json:"started,omitzero"`
	Since    time.Time  `json:"since,omitzero" doc:"When it came to this share"`
	History  []Decision `json:"history,omitempty" doc:"The latest decisions, oldest first"`
	Evidence *Evidence  `json:"evidence,omitempty" doc:"This step's so far or, once it has ended, what it ended on"`
}

// Last returns the latest decision, or the zero one.
func (s State) Last() (last Decision) {
	if len(s.History) > 0 {
		last = s.History[len(s.History)-1]
	}
	return last
}

// Summary is the latest decision, as a line of the history, or empty if there is none.
func (s State) Summary() string {
	if len(s.History) == 0 {
		return ""
	}
	last := s.Last()
	did := map[Action]string{Start: "started", Pause: "paused", Advance: "advanced", Promote: "promoted", RollBack: "rolled back", Abort: "aborted"}[last.Action]
	summary := fmt.Sprintf("%s %s of %s", did, s.Candidate, s.Upstream)
	if s.Phase.Live() {
		summary += " at " + Percent(s.Share)
	}
	if last.Action == Advance {
		summary = strings.Replace(summary, " at ", " to ", 1)
	}
	if last.Why != "" {
		summary += ": " + last.Why
	}
	return summary
}

// ErrDone means that a rollout already is as an action would leave it.
var ErrDone = errors.New("nothing to do")

// After returns the state that a decision leads to. It fills in the decision's share. An abort needs no plan.
func (s State) After(d Decision, plan *Plan, evidence *Evidence) (State, error) {
	phase, share, err := s.outcome(d.Action, plan)
	if err != nil {
		return s, err
	}
	if phase == s.Phase && share == s.Share {
		return s, ErrDone
	}
	if s.Share == 0 && share > 0 {
		s.Started = d.Time
	}
	if share != s.Share || s.Since.IsZero() {
		s.Since = d.Time
	}
	if s.Evidence = nil; !phase.Live() {
		s.Evidence = evidence
	}
	s.Phase, s.Share, d.Share = phase, share, share
	s.History = append(slices.Clone(s.History[max(0, len(s.History)-maxHistory+1):]), d)
	return s, nil
}

func (s State) outcome(action Action, plan *Plan) (Phase, float64, error) {
	switch {
	case action == Abort || action == RollBack:
		return RolledBack, 0, nil
	case action == Promote:
		return Promoted, 1, nil
	case s.Phase == Promoted:
		return "", 0, fmt.Errorf("%s has been promoted already", s.Candidate)
	case action == Start && s.Phase.Live():
		return Running, s.Share, nil
	case action == Start:
		return Running, plan.Steps[0], nil
	case !s.Phase.Live():
		return "", 0, fmt.Errorf("the rollout of %s is not running", s.Candidate)
	case action == Pause:
		return Paused, s.Share, nil
	}
	share, _ := plan.after(s.Share)
	return Running, share, nil
}

// Supersedes reports whether a stored state stands against a rollback that a node decided while it was cut off: it is
// one itself, or an operator has started the rollout since.
func (s State) Supersedes(rollback State) bool {
	return s.Phase == RolledBack || s.Started.After(rollback.Since) &&
		!slices.ContainsFunc(s.History, func(d Decision) bool { return d.Time.Equal(s.Started) && d.By == Itself })
}

// States are by the names of their rollouts.
type States map[string]State

// Of returns a rollout's state, also if nothing has been decided yet.
func (all States) Of(id Identity) State {
	if state, found := all[id.Name()]; found {
		return state
	}
	return State{Identity: id, Phase: Waiting}
}

// Unacknowledged returns a promotion that an upstream's settings would undo, or cut short by another rollout. The plan
// may be nil.
func (all States) Unacknowledged(upstream, baseline string, plan *Plan) (State, bool) {
	for _, s := range all {
		if s.Upstream == upstream && s.Phase == Promoted && s.Candidate != baseline &&
			(plan == nil && s.Baseline == baseline || plan != nil && plan.Identity != s.Identity) {
			return s, true
		}
	}
	return State{}, false
}
