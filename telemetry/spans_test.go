package telemetry

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

func TestAVerdictReadsInASpanAsInTheAccessLog(t *testing.T) {
	for _, verdict := range []record.Verdict{
		{Gate: record.Auth, Rule: "api", Outcome: record.Passed},
		{Gate: record.Shed, Rule: "app", Outcome: record.Passed, Used: 1},
		{
			Gate: record.GlobalLimit, Rule: "plan", Outcome: record.WouldRefuse, Limit: 10, Used: 9, Cost: 2, Unit: "tokens", Cause: "a cause",
			RetryAfter: record.Millis(1500 * time.Millisecond), Waited: record.Millis(250 * time.Millisecond),
			Alone: true, Shadow: true, Overridden: true, Key: "digest",
		},
	} {
		attributes := map[string]any{}
		for _, a := range describeVerdict(verdict) {
			attributes[string(a.Key)] = a.Value.AsInterface()
		}
		var both [2]map[string]any
		if text, err := json.Marshal([]any{attributes, verdict}); err != nil || json.Unmarshal(text, &both) != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if delete(both[1], "key"); !reflect.DeepEqual(both[0], both[1]) {
			t.Errorf("the span has\n%v\nand the log has\n%v", both[0], both[1])
		}
	}
}
