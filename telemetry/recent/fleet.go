package recent

import (
	"context"
	"slices"

	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/record"
)

// Search looks through the stores of all nodes. Records leave a node only when they are asked for.
type Search struct{ question *fleet.Question[Query, Page] }

// NewSearch has the node of that id answer from the store.
func NewSearch(roster *fleet.Roster, node string, store *Store) (*Search, error) {
	question, err := fleet.NewQuestion(roster, "records", func(query Query) Page { return store.Find(node, query) })
	return &Search{question}, err
}

// Served is a record with the node that served it.
type Served struct {
	Node string `json:"node"`
	record.Record
}

// Found is the fleet's answer.
type Found struct {
	Records []Served `json:"records" doc:"In the order in which they ended"`
	Omitted int      `json:"omitted" doc:"How many older ones the limit left out"`
	fleet.Coverage
}

// Find also moves the query's cursors, so that asking again returns only what is new.
func (s *Search) Find(ctx context.Context, query *Query) Found {
	pages, coverage := s.question.Ask(ctx, *query)
	found, cursors := Found{Records: []Served{}, Coverage: coverage}, map[string]uint64{}
	for _, node := range coverage.Missing {
		if cursor, ok := query.After[node]; ok {
			cursors[node] = cursor
		}
	}
	for node, page := range pages {
		cursors[node], found.Omitted = page.Cursor, found.Omitted+page.Omitted
		for _, rec := range page.Records {
			found.Records = append(found.Records, Served{Node: node, Record: *rec})
		}
	}
	query.After = cursors
	slices.SortStableFunc(found.Records, func(a, b Served) int { return a.End().Compare(b.End()) })
	excess := max(0, len(found.Records)-query.Limit)
	found.Records, found.Omitted = found.Records[excess:], found.Omitted+excess
	return found
}
