package events

import (
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/record"
)

// Other stands for the consumers, groups or models that a table has no room to name.
const Other = "(other)"

const (
	// A ModelTable names consumers in up to namedRows rows, and has spareRows more for each coarser kind.
	namedRows, spareRows = 500, 100
	// MaxGroups is in how many of its consumer's groups a call counts.
	MaxGroups = 16
)

// ModelRow is one consumer's calls to one language model.
type ModelRow struct {
	Consumer string   `json:"consumer"`
	Groups   []string `json:"groups,omitempty"`
	Model    string   `json:"model"`
	ModelCounts
	// FirstToken is a sketch like a Row's Latency, of the time to a stream's first output.
	FirstToken map[int]int64 `json:"first_token_bins,omitempty"`
}

// ModelCounts is what some calls have used.
type ModelCounts struct {
	Calls     int64   `json:"calls"`
	Refused   int64   `json:"refused" doc:"Calls that the gateway turned away"`
	Errors    int64   `json:"errors" doc:"Calls that were passed, and got a 5xx or no whole reply"`
	Estimated int64   `json:"estimated" doc:"Calls whose tokens are not all the provider's own count"`
	Unpriced  int64   `json:"unpriced" doc:"Calls whose tokens are missing from the spend, since their model has no price"`
	Input     int64   `json:"input_tokens" doc:"It includes the cached ones"`
	Output    int64   `json:"output_tokens"`
	Cached    int64   `json:"cached_tokens" doc:"Input that was read from the provider's cache"`
	Spend     float64 `json:"spend" doc:"In the currency of the prices"`
}

// Add adds other calls to these.
func (c *ModelCounts) Add(other ModelCounts) {
	*c = ModelCounts{
		Calls: c.Calls + other.Calls, Refused: c.Refused + other.Refused, Errors: c.Errors + other.Errors,
		Estimated: c.Estimated + other.Estimated, Unpriced: c.Unpriced + other.Unpriced,
		Input: c.Input + other.Input, Output: c.Output + other.Output, Cached: c.Cached + other.Cached, Spend: c.Spend + other.Spend,
	}
}

// ModelRowOf returns the row of one call, under that name for its model. Its text is valid UTF-8, and no part of the request.
func ModelRowOf(rec *record.Record, model string) *ModelRow {
	own := func(text string) string { return strings.Clone(strings.ToValidUTF8(text, "\uFFFD")) }
	call := rec.LLM
	row := &ModelRow{Consumer: own(rec.Consumer), Model: model, ModelCounts: ModelCounts{Calls: 1, Input: call.Input, Output: call.Output, Cached: call.Cached}}
	for _, group := range rec.Groups[:min(len(rec.Groups), MaxGroups)] {
		if group = own(group); !slices.Contains(row.Groups, group) {
			row.Groups = append(row.Groups, group)
		}
	}
	if rec.Refused() {
		row.Refused = 1
	} else if rec.Failed() {
		row.Errors = 1
	}
	if call.MeteredBy == record.Estimated || call.MeteredBy == record.Reserved {
		row.Estimated = 1
	}
	if call.Spend != nil {
		row.Spend = *call.Spend
	} else if call.Total() > 0 {
		row.Unpriced = 1
	}
	if call.FirstToken > 0 {
		row.FirstToken = map[int]int64{LatencyBin(call.FirstToken): 1}
	}
	return row
}

// ModelTable adds up a bounded number of rows. As it fills, a new row gives up its consumer's name, then its groups and
// last its model, so the totals stay exact. The zero value is empty.
type ModelTable struct {
	// Rows is in the order of their first calls.
	Rows   []*ModelRow
	places map[[3]string]*ModelRow
}

// Add shares nothing with the row that it could later change.
func (t *ModelTable) Add(row *ModelRow) {
	to := t.place(row)
	to.Add(row.ModelCounts)
	for bin, count := range row.FirstToken {
		if to.FirstToken == nil {
			to.FirstToken = map[int]int64{}
		}
		to.FirstToken[bin] += count
	}
}

func (t *ModelTable) place(row *ModelRow) *ModelRow {
	names := ModelRow{Consumer: row.Consumer, Groups: row.Groups, Model: row.Model}
	for coarseness := 0; ; coarseness++ {
		switch coarseness {
		case 1:
			names.Consumer = Other
		case 2:
			names.Groups = []string{Other}
		case 3:
			names.Model = Other
		}
		key := [3]string{names.Consumer, strings.Join(names.Groups, "\x00"), names.Model}
		if known := t.places[key]; known != nil {
			return known
		}
		if len(t.Rows) < namedRows+coarseness*spareRows {
			if t.places == nil {
				t.places = map[[3]string]*ModelRow{}
			}
			t.places[key] = new(names)
			t.Rows = append(t.Rows, t.places[key])
			return t.places[key]
		}
	}
}
