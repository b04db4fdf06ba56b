package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/status"
)

var restCauses = map[string]string{
	"throttled": "the provider throttled it", "exhausted": "its quota or credit is used up",
	"key_refused": "the provider refused the key", "overloaded": "the provider is overloaded",
}

// accountRows returns a heading, and a row for each model of each provider's account as each node knows it.
func accountRows(all admin.Upstreams, now time.Time) [][]string {
	rows := [][]string{{"UPSTREAM", "ACCOUNT", "NODE", "MODEL", "IN FLIGHT", "REQUESTS LEFT", "TOKENS LEFT", "STATE"}}
	for _, node := range slices.Sorted(maps.Keys(all.Views)) {
		for _, u := range all.Views[node].Upstreams {
			for _, r := range u.Releases {
				name := u.Name
				if len(u.Releases) > 1 {
					name += "/" + r.Name
				}
				for _, account := range r.Accounts {
					if len(account.Models) == 0 {
						rows = append(rows, []string{name, account.Label, node, "", "0", "", "", "not called yet"})
					}
					for _, m := range account.Models {
						rows = append(rows, []string{name, account.Label, node, m.Model, strconv.FormatInt(m.InFlight, 10), quotaText(m.Requests, now), quotaText(m.Tokens, now), restText(m.Rest, now)})
					}
				}
			}
		}
	}
	slices.SortStableFunc(rows[1:], func(a, b []string) int { return slices.Compare(a[:2], b[:2]) })
	return rows
}

func quotaText(w *status.QuotaWindow, now time.Time) string {
	if w == nil {
		return "unknown"
	}
	text := "unknown"
	if w.Remaining != nil {
		text = strconv.FormatInt(*w.Remaining, 10)
	}
	if w.Limit != nil {
		text += fmt.Sprint(" of ", *w.Limit)
	}
	switch {
	case w.ResetAt.IsZero():
	case w.ResetAt.After(now):
		text += ", whole in " + briefly(w.ResetAt.Sub(now))
	default:
		text += ", since reset"
	}
	return text
}

func restText(rest *status.AccountRest, now time.Time) string {
	if rest == nil {
		return "ready"
	}
	return strings.TrimSuffix(fmt.Sprintf("rests for %s: %s", briefly(rest.Until.Sub(now)), restCauses[rest.Cause]), ": ")
}

// briefly rounds a wait up to whole seconds.
func briefly(wait time.Duration) string {
	return roughly(max(0, wait+time.Second-1).Truncate(time.Second))
}
