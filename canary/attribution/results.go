package attribution

import (
	"time"

	"github.com/tidegate/tidegate/internal/fleet"
)

// Results is what the fleet has measured.
type Results struct {
	Health    FleetHealth `json:"health"`
	Upstreams []Upstream  `json:"upstreams" doc:"By name: those that have goals or results"`
}

// FleetHealth is what may be missing from the results of any upstream.
type FleetHealth struct {
	Warnings []string `json:"warnings" doc:"Sentences to show before any result"`
	Dropped  int64    `json:"dropped_events" doc:"What was lost and belongs to no known comparison"`
	Rejected int64    `json:"rejected_messages" doc:"Messages on the conversions subject that were not valid"`
	Entries  int      `json:"entries" doc:"One for each user in each open comparison, and one for each goal that they reached there"`
	Capacity int      `json:"capacity" doc:"The entries at which new users are turned away"`
	fleet.Coverage
}

// Upstream is one upstream's results.
type Upstream struct {
	Name        string           `json:"name"`
	Health      ConversionHealth `json:"health"`
	Comparisons []Comparison     `json:"comparisons" doc:"The current ones first: by release, by group, then by both. Earlier ones follow, newest first"`
}

// ConversionHealth accounts for an upstream's conversions: received = credited + duplicates + unmatched.
type ConversionHealth struct {
	Warnings   []string `json:"warnings" doc:"Sentences to show before any result"`
	Received   int64    `json:"conversions_received"`
	Credited   int64    `json:"conversions_credited" doc:"Those whose user is in some comparison"`
	Duplicates int64    `json:"duplicate_conversions"`
	Unmatched  int64    `json:"unmatched_conversions" doc:"Those whose user or request is in no comparison, so far"`
}

// By is what a comparison's arms are.
type By string

// The kinds of comparison.
const (
	ByRelease By = "release"
	ByGroup   By = "group"
	ByBoth    By = "both"
)

// Comparison sets arms against a control. Another rollout, control or set of arms is another comparison.
type Comparison struct {
	ID         string     `json:"id" doc:"The same on every node, and for good"`
	By         By         `json:"by" enum:"release,group,both"`
	Experiment string     `json:"experiment,omitempty" doc:"Set unless it is by release"`
	Rollout    string     `json:"rollout,omitempty" doc:"Set if the releases were drawn by a rollout"`
	Control    string     `json:"control" doc:"The arm that the others are compared with"`
	Current    bool       `json:"current" doc:"It is the latest of its kind and experiment"`
	Started    time.Time  `json:"started"`
	LastSeen   time.Time  `json:"last_seen" doc:"When its latest request began"`
	Closed     *time.Time `json:"closed,omitempty" doc:"When its users were forgotten and its figures became final"`
	Health     Health     `json:"health"`
	Arms       []Arm      `json:"arms" doc:"The control first, then by name"`
	Strata     []Stratum  `json:"strata" doc:"Users by the weights under which they entered, oldest first. Lifts compare within these"`
}

// Health says how far a comparison can be trusted.
type Health struct {
	Status      string      `json:"status" enum:"ok,warning,alarm" doc:"An alarm withholds every verdict"`
	Warnings    []string    `json:"warnings" doc:"Sentences to show before any verdict"`
	SampleRatio SampleRatio `json:"sample_ratio"`
	Dropped     int64       `json:"dropped_events" doc:"Exposures and conversions that a full queue or store lost"`
	TurnedAway  int64       `json:"turned_away" doc:"Exposures of new users that came when there was no room. They bias nothing"`
	SawBoth     int64       `json:"users_who_saw_both" doc:"Users who later had another arm. They stay in their first"`
	Anonymous   int64       `json:"anonymous_requests" doc:"Requests with no sticky key and no cookie. They count as requests, not as users"`
}

// SampleRatio tests whether users fell into the arms as the weights say.
type SampleRatio struct {
	Alarm bool    `json:"alarm"`
	P     float64 `json:"p" doc:"Valid however often it is looked at. The alarm is at 0.001"`
}

// Arm is a release, a group, or one of each.
type Arm struct {
	Name      string       `json:"name" doc:"RELEASE, GROUP or RELEASE/GROUP"`
	Release   string       `json:"release,omitempty"`
	Group     string       `json:"group,omitempty"`
	Users     int64        `json:"users" doc:"Those whose first exposure was to this arm"`
	Requests  int64        `json:"requests" doc:"Those that were drawn into this arm and reached it, or that its breaker or shedder refused"`
	Errors    int64        `json:"errors" doc:"Requests that got a 5xx, no whole reply, or such a refusal"`
	ErrorRate float64      `json:"error_rate" doc:"errors / requests"`
	P50       float64      `json:"p50_ms" doc:"Of the wait for headers, among requests that were served; within 1%"`
	P90       float64      `json:"p90_ms"`
	P99       float64      `json:"p99_ms"`
	Goals     []GoalResult `json:"goals" doc:"The same goals, in the same order, for every arm"`
}

// GoalResult is how one arm did on one goal.
type GoalResult struct {
	Goal         string  `json:"goal"`
	Converted    int64   `json:"converted_users" doc:"Users with at least one conversion"`
	Conversions  int64   `json:"conversions" doc:"All of theirs, without duplicates"`
	Rate         float64 `json:"conversion_rate" doc:"converted_users / users"`
	Value        float64 `json:"value" doc:"The sum of the conversions' values"`
	ValuePerUser float64 `json:"value_per_user" doc:"value / users"`
	RateEffect   *Effect `json:"rate_effect,omitempty" doc:"On the conversion rate. The control has none"`
	ValueEffect  *Effect `json:"value_effect,omitempty" doc:"On the value per user. The control has none, and nor has a goal without values"`
}

// Verdict is an effect in one word.
type Verdict string

// The verdicts.
const (
	Higher    Verdict = "higher"
	Lower     Verdict = "lower"
	Undecided Verdict = "undecided"
	TooFew    Verdict = "too_few"
	Withheld  Verdict = "withheld"
)

// Effect is an arm against the control, among users who entered under the same weights.
type Effect struct {
	Verdict    Verdict   `json:"verdict" enum:"higher,lower,undecided,too_few,withheld" doc:"The arm against the control. Withheld while health has an alarm"`
	Summary    string    `json:"summary" doc:"The verdict as a sentence"`
	Lift       *Interval `json:"lift,omitempty" doc:"Relative: 0.2 is 20% above the control. Left out until the control is known to be above 0"`
	Difference *Interval `json:"difference,omitempty" doc:"Absolute: the arm less the control. Left out while there are too few"`
}

// Interval holds the true figure at every look, in at least 95% of comparisons.
type Interval struct {
	Estimate float64 `json:"estimate"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
}

// Stratum is the users who entered under one set of weights.
type Stratum struct {
	Started time.Time    `json:"started"`
	Arms    []StratumArm `json:"arms" doc:"In the order of the comparison's arms"`
}

// StratumArm is one arm's part of a stratum.
type StratumArm struct {
	Name      string           `json:"name"`
	Share     float64          `json:"share" doc:"The part of users that the weights gave it, from 0 to 1"`
	Users     int64            `json:"users"`
	Converted map[string]int64 `json:"converted_users" doc:"By goal"`
}
