//go:build monitoring

package monitoring

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAlertsPassPromtool(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"check", "rules", alertsFile}, {"test", "rules", alertTestsFile}} {
		if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}

func TestEveryAlertIsTestedFiringAndQuiet(t *testing.T) {
	firing, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range readAlertTests(t) {
		for _, check := range test.Checks {
			quiet[check.Alertname] = quiet[check.Alertname] || len(check.Firing) == 0
			for _, fired := range check.Firing {
				firing[alert{Alert: check.Alertname, Labels: fired.Labels}.name()] = true
			}
		}
	}
	for _, a := range readAlerts(t) {
		if !firing[a.name()] || !quiet[a.Alert] {
			t.Errorf("%s is tested firing: %t, and quiet: %t", a.name(), firing[a.name()], quiet[a.Alert])
		}
	}
}

func TestAlertsAndRunbooksMatch(t *testing.T) {
	page := readText(t, runbooksFile)
	var runbooks, names []string
	for _, heading := range regexp.MustCompile(`(?m)^### (Tidegate\w+)$`).FindAllStringSubmatch(page, -1) {
		runbooks = append(runbooks, heading[1])
	}
	for _, a := range readAlerts(t) {
		names = append(names, a.Alert)
		if got, want := a.Annotations["runbook_url"], runbooksURL+"#"+strings.ToLower(a.Alert); got != want {
			t.Errorf("%s links to %q, want %q", a.name(), got, want)
		}
	}
	if names = slices.Compact(names); !slices.Equal(runbooks, names) {
		t.Errorf("the runbooks are\n%s\nand the alerts are\n%s", runbooks, names)
	}
}

func TestTheDashboardsLinksLeadToTheRunbooks(t *testing.T) {
	links := regexp.MustCompile(`"(https?://[^"#]*)(?:#([^"]*))?"`).FindAllStringSubmatch(readText(t, dashboardFile), -1)
	if len(links) == 0 {
		t.Fatal("found no links")
	}
	for _, link := range links {
		heading := regexp.MustCompile("(?mi)^#+ " + strings.ReplaceAll(link[2], "-", " ") + "$")
		if link[1] != runbooksURL || link[2] != "" && !heading.MatchString(readText(t, runbooksFile)) {
			t.Errorf("%s is broken", link[0])
		}
	}
}
