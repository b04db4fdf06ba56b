package attribution

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

var csvColumns = strings.Fields(`upstream comparison by experiment rollout current started last_seen
	health sample_ratio_p dropped_events unmatched_conversions users_who_saw_both warnings
	arm release group control users requests errors error_rate p50_ms p90_ms p99_ms
	goal converted_users conversions conversion_rate value value_per_user
	rate_lift rate_lift_low rate_lift_high rate_verdict value_lift value_lift_low value_lift_high value_verdict`)

// CSV returns a row for each goal of each arm, or one for an arm without goals.
func (r Results) CSV() []byte {
	rows := [][]string{csvColumns}
	for _, u := range r.Upstreams {
		for _, c := range u.Comparisons {
			h := c.Health
			comparison := cells(u.Name, c.ID, string(c.By), c.Experiment, c.Rollout, c.Current, c.Started, c.LastSeen,
				h.Status, h.SampleRatio.P, h.Dropped, u.Health.Unmatched, h.SawBoth, strings.Join(slices.Concat(r.Health.Warnings, u.Health.Warnings, h.Warnings), " "))
			for _, a := range c.Arms {
				arm := slices.Concat(comparison, cells(a.Name, a.Release, a.Group, a.Name == c.Control, a.Users, a.Requests, a.Errors, a.ErrorRate, a.P50, a.P90, a.P99))
				if len(a.Goals) == 0 {
					rows = append(rows, slices.Concat(arm, make([]string, len(csvColumns)-len(arm))))
				}
				for _, g := range a.Goals {
					rows = append(rows, slices.Concat(arm, cells(g.Goal, g.Converted, g.Conversions, g.Rate, g.Value, g.ValuePerUser), g.RateEffect.cells(), g.ValueEffect.cells()))
				}
			}
		}
	}
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll(rows) // a buffer takes everything
	return text.Bytes()
}

func (e *Effect) cells() []string {
	switch {
	case e == nil:
		return cells("", "", "", "")
	case e.Lift == nil:
		return cells("", "", "", string(e.Verdict))
	}
	return cells(e.Lift.Estimate, e.Lift.Low, e.Lift.High, string(e.Verdict))
}

func cells(values ...any) []string {
	row := make([]string, len(values))
	for i, value := range values {
		switch v := value.(type) {
		case string:
			row[i] = asText(v)
		case int64:
			row[i] = strconv.FormatInt(v, 10)
		case float64:
			row[i] = strconv.FormatFloat(v, 'g', 12, 64)
		case bool:
			row[i] = strconv.FormatBool(v)
		case time.Time:
			row[i] = v.Format(time.RFC3339)
		}
	}
	return row
}

// asText keeps a spreadsheet from reading a cell as a formula, also where it splits cells at semicolons.
func asText(cell string) string {
	cell = strings.Map(func(r rune) rune {
		if r == ';' || !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, cell)
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@＝＋－＠") == 0 {
		return "'" + cell
	}
	return cell
}
