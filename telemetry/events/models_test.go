package events

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/tidegate/tidegate/internal/record"
)

func TestAFullTableGivesUpConsumersThenGroupsThenModelsAndLosesNoToken(t *testing.T) {
	var table ModelTable
	add := func(consumer, group, model string) *ModelRow {
		row := &ModelRow{Consumer: consumer, Groups: []string{group}, Model: model, ModelCounts: ModelCounts{Calls: 1, Input: 3}}
		table.Add(row)
		return table.place(row)
	}
	const flood = 2000
	for _, stage := range []struct {
		names func(unique string) (consumer, group, model string)
		want  string
	}{
		{func(u string) (string, string, string) { return u, "ml", "big" }, "(other) [ml] big"},
		{func(u string) (string, string, string) { return "ann", u, "big" }, "(other) [(other)] big"},
		{func(u string) (string, string, string) { return "ann", "ml", u }, "(other) [(other)] (other)"},
	} {
		var last *ModelRow
		for i := range flood {
			last = add(stage.names(fmt.Sprint(i)))
		}
		if got := fmt.Sprint(last.Consumer, " ", last.Groups, " ", last.Model); got != stage.want {
			t.Errorf("the last call counts as %s, want %s", got, stage.want)
		}
	}
	if first := add("0", "ml", "big"); first.Consumer != "0" || first.Calls != 2 {
		t.Errorf("the first consumer's row is %+v", first)
	}
	var total ModelCounts
	for _, row := range table.Rows {
		total.Add(row.ModelCounts)
	}
	if len(table.Rows) > namedRows+2*spareRows+1 || total != (ModelCounts{Calls: 3*flood + 1, Input: 3 * (3*flood + 1)}) {
		t.Errorf("%d rows add up to %+v", len(table.Rows), total)
	}
}

func TestACallCountsOnceInEachOfItsFirstGroups(t *testing.T) {
	groups := []string{"ml", "ml", "\xff"}
	for i := range 100 {
		groups = append(groups, fmt.Sprint(i))
	}
	row := ModelRowOf(&record.Record{Identity: record.Identity{Groups: groups}, LLM: &record.LLM{}}, "big")
	if len(row.Groups) > MaxGroups || !reflect.DeepEqual(row.Groups[:3], []string{"ml", "\uFFFD", "0"}) {
		t.Errorf("the groups are %q", row.Groups)
	}
}

func TestEachHalfOfASummaryIsSmaller(t *testing.T) {
	for _, sizes := range [][2]int{{1, 1}, {2, 0}, {0, 2}, {3, 5}} {
		first, second := Summary{Rows: make([]*Row, sizes[0]), Models: make([]*ModelRow, sizes[1])}.halves()
		a, b := len(first.Rows)+len(first.Models), len(second.Rows)+len(second.Models)
		if a == 0 || b == 0 || a+b != sizes[0]+sizes[1] {
			t.Errorf("%v became %d and %d", sizes, a, b)
		}
	}
}
