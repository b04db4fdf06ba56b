package attribution

import (
	"bytes"
	"encoding/csv"
	"slices"
	"testing"
)

func TestNoCellOfTheExportIsAFormula(t *testing.T) {
	effect := &Effect{Verdict: Lower, Lift: &Interval{-0.5, -0.75, -0.25}}
	results := Results{Upstreams: []Upstream{{Name: "@shop", Comparisons: []Comparison{{Experiment: " =1+1", Rollout: "a;=1\n=2", Arms: []Arm{
		{Name: "+1", Goals: []GoalResult{{Goal: "-2+3", Value: -4, RateEffect: effect}}}, {Name: "without goals"},
	}}}}}}
	rows, err := csv.NewReader(bytes.NewReader(results.CSV())).ReadAll()
	must(t, err)
	expect(t, "rows", len(rows), 3)
	for column, want := range map[string]string{
		"upstream": "'@shop", "experiment": "' =1+1", "rollout": "a =1 =2", "arm": "'+1", "goal": "'-2+3", "value": "-4", "rate_lift_low": "-0.75", "rate_verdict": "lower",
	} {
		expect(t, column, rows[1][slices.Index(rows[0], column)], want)
	}
}
