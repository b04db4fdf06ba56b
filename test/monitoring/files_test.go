//go:build monitoring

package monitoring

import (
	"os"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	alertsFile     = "../../deploy/prometheus/alerts.yaml"
	alertTestsFile = "../../deploy/prometheus/alerts_test.yaml"
	dashboardFile  = "../../deploy/grafana/tidegate.json"
	runbooksFile   = "../../docs/monitoring.md"
	reasonsFile    = "../../docs/reasons.md"

	runbooksURL = "https://github.com/tidegate/tidegate/blob/main/docs/monitoring.md"
)

type alert struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

// name tells apart the rules that share an alert's name.
func (a alert) name() string { return a.Alert + " " + a.Labels["severity"] }

type alertTest struct {
	Inputs []struct{ Series string } `json:"input_series"`
	Checks []struct {
		Alertname string
		Firing    []struct {
			Labels map[string]string `json:"exp_labels"`
		} `json:"exp_alerts"`
	} `json:"alert_rule_test"`
}

type dashboard struct {
	Panels      []panel
	Annotations struct{ List []struct{ Name, Expr string } }
	Templating  struct {
		List []struct {
			Type, Name, Query, AllValue string
			IncludeAll                  bool
		}
	}
}

type panel struct {
	Type, Title string
	Datasource  datasource
	Targets     []struct {
		Expr, LegendFormat, RefID string
		Datasource                datasource
	}
	// Panels is those of a row that is collapsed.
	Panels []panel
}

type datasource struct{ UID string }

func readText(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// decode reads YAML or JSON.
func decode[T any](t *testing.T, file string) (content T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(readText(t, file)), &content); err != nil {
		t.Fatalf("%s: %v", file, err)
	}
	return content
}

func readAlerts(t *testing.T) (alerts []alert) {
	t.Helper()
	for _, group := range decode[struct{ Groups []struct{ Rules []alert } }](t, alertsFile).Groups {
		alerts = append(alerts, group.Rules...)
	}
	if len(alerts) == 0 {
		t.Fatal("found no alerts")
	}
	return alerts
}

func readAlertTests(t *testing.T) []alertTest {
	t.Helper()
	return decode[struct{ Tests []alertTest }](t, alertTestsFile).Tests
}

// readDashboard puts the panels in one list, without the rows.
func readDashboard(t *testing.T) dashboard {
	t.Helper()
	board := decode[dashboard](t, dashboardFile)
	var panels []panel
	for _, p := range board.Panels {
		if p.Type != "row" {
			panels = append(panels, p)
		}
		panels = append(panels, p.Panels...)
	}
	if board.Panels = panels; len(panels) == 0 {
		t.Fatal("found no panels")
	}
	return board
}
