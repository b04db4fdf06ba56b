package main

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

var bases = map[record.Basis]string{
	"":              "the only one",
	record.ByTag:    "the request asked for it by its tag",
	record.ByLane:   "the baseline, since the upstream lacks the release that the request's tag names",
	record.ByRule:   "chosen by rule",
	record.ByWeight: "drawn by the weights",
}

// ending says in a line how a request ended.
func ending(rec *record.Record) string {
	status := strings.TrimSpace(fmt.Sprintf("%d %s", rec.Status, http.StatusText(rec.Status)))
	switch {
	case rec.Reason == "" && rec.By == record.Gateway:
		return fmt.Sprintf("%s, answered by the gateway (%s)", status, rec.Rule)
	case rec.Reason == "":
		return status + ", from the upstream"
	case rec.Rule == "":
		return fmt.Sprintf("%s: %s. %s", status, rec.Reason, record.Reasons[rec.Reason].Detail)
	}
	return fmt.Sprintf("%s: %s, by %s. %s", status, rec.Reason, rec.Rule, record.Reasons[rec.Reason].Detail)
}

// decisions returns a row for each thing that was decided on the way, as a label and its text.
func decisions(rec *record.Record) [][]string {
	caller := rec.Client.String()
	if rec.Consumer != "" {
		caller = fmt.Sprintf("%s, by %s, from %s", rec.Consumer, rec.Auth, caller)
	}
	if len(rec.Groups) > 0 {
		caller += "; groups " + strings.Join(rec.Groups, ", ")
	}
	if rec.Tier != "" {
		caller += "; tier " + rec.Tier
	}
	rows := [][]string{
		{"Request", fmt.Sprintf("%s %s://%s%s", rec.Method, rec.Scheme, rec.Host, rec.Path)}, {"Caller", caller},
		{"Route", fmt.Sprintf("%s, at revision %d", cmp.Or(rec.Route, "none"), rec.Revision)},
	}
	if rec.Release != "" {
		rows = append(rows, []string{"Release", strings.TrimSpace(fmt.Sprintf("%s of %s: %s %s", rec.Release, rec.Upstream, cmp.Or(bases[rec.Basis], string(rec.Basis)), rec.ReleaseRule))})
	}
	if rec.LLM != nil {
		rows = append(rows, callRows(rec.LLM)...)
	}
	if rec.Mirror != nil {
		rows = append(rows, []string{"Mirror", mirrorDecision(rec.Mirror)})
	}
	for _, g := range rec.ABGroups {
		rows = append(rows, []string{"Experiment", fmt.Sprintf("%s: the group %s", g.Experiment, g.Group)})
	}
	for _, c := range rec.Conversions {
		rows = append(rows, []string{"Conversion", fmt.Sprintf("%s, with a value of %g", c.Goal, c.Value)})
	}
	if rec.Priority != record.Normal || rec.CallerPriority != record.Normal {
		rows = append(rows, []string{"Priority", fmt.Sprintf("%s, and the caller's is %s", rec.Priority, rec.CallerPriority)})
	}
	if f := rec.Fallback; f != nil {
		substitute := cmp.Or(f.Upstream, "a fixed reply")
		if f.Upstream == rec.Upstream {
			substitute = "the baseline " + f.Release
		}
		rows = append(rows, []string{"Fallback", fmt.Sprintf("%s, for %s by %s", substitute, f.Reason, f.Rule)})
	}
	return rows
}

func printVerdicts(out *screen, verdicts []record.Verdict) {
	if len(verdicts) == 0 {
		return
	}
	rows := [][]string{{"GATE", "RULE", "VERDICT", "USED", "DETAIL"}}
	for _, v := range verdicts {
		var used string
		var details, marks []string
		if v.Limit > 0 {
			used = usedOf(v.Used, v.Limit, v.Unit)
		} else if v.Used > 0 {
			used = v.Unit.Text(float64(v.Used)) + ", no limit"
		}
		if v.Cause != "" {
			details = append(details, v.Cause)
		}
		if v.RetryAfter > 0 {
			details = append(details, "room in "+roughly(time.Duration(v.RetryAfter)))
		}
		waited := "queued for "
		if v.Gate == record.Policy {
			waited = "took "
		}
		for detail, holds := range map[string]bool{
			costText(v): v.Cost > 0, waited + roughly(time.Duration(v.Waited)): v.Waited > 0,
			"counted without Redis": v.Alone, "a shadow": v.Shadow, "overridden": v.Overridden, "key " + v.Key: v.Key != "",
		} {
			if holds {
				marks = append(marks, detail)
			}
		}
		details = append(details, slices.Sorted(slices.Values(marks))...)
		rows = append(rows, []string{string(v.Gate), v.Rule, string(v.Outcome), used, strings.Join(details, "; ")})
	}
	out.line("")
	out.table(rows)
}

func costText(v record.Verdict) string {
	cost := v.Unit.Text(float64(v.Cost))
	switch {
	case v.Unit != record.InTokens && v.Unit != record.InMoney:
		return "costs " + cost
	case v.Outcome == record.Passed:
		return "sets aside " + cost
	}
	return "needs " + cost
}

func printAttempts(out *screen, attempts []record.Attempt) {
	if len(attempts) == 0 {
		return
	}
	rows := [][]string{{"ATTEMPT", "RELEASE", "ENDPOINT", "HEADERS", "TOOK", "RESULT"}}
	for i, a := range attempts {
		var results []string
		latency := ""
		if a.Status != 0 {
			results, latency = append(results, fmt.Sprint(a.Status)), roughly(time.Duration(a.Latency))
		}
		if a.Reason != "" {
			results = append(results, strings.TrimSuffix(string(a.Reason)+": "+a.Cause, ": "))
		}
		if a.GRPCStatus != 0 {
			results = append(results, fmt.Sprint("gRPC status ", a.GRPCStatus))
		}
		if a.Unretried != "" {
			results = append(results, "not retried, since "+a.Unretried)
		}
		if !a.Sent {
			results = append(results, "nothing was sent")
		}
		if a.Account != "" {
			results = append(results, "on the account "+a.Account)
		}
		if a.Fallback {
			results = append(results, "at the fallback")
		}
		rows = append(rows, []string{fmt.Sprint(i + 1), a.Release, a.Endpoint, latency, roughly(time.Duration(a.Duration)), strings.Join(results, "; ")})
	}
	out.line("")
	out.table(rows)
}
