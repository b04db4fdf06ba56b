package rls

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	pb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/telemetry/events"
)

// mesh is the service on a clock that stands still, and the records that it has made.
type mesh struct {
	*Site
	testkit.Clock
	t       *testing.T
	records []*record.Record
}

func (*mesh) Begin(http.Header) record.Trace                    { return record.Trace{} }
func (*mesh) Propagate(record.Trace, http.Header) record.SpanID { return record.SpanID{} }
func (*mesh) Announce(events.Change)                            {}
func (m *mesh) Report(rec *record.Record)                       { m.records = append(m.records, rec) }

func prepare(settings, rules string) (*gateway.Plan, error) {
	files := fstest.MapFS{"t.yaml": {Data: []byte(settings)}, "rules.yaml": {Data: []byte(rules)}, "more.yaml": {Data: []byte("domain: d")}}
	doc, _ := config.Load("t.yaml", files.ReadFile, func(string) (string, bool) { return "", false })
	return gateway.Prepare(doc)
}

const usual = "rls: { rules: rules.yaml }\n"

// start takes the descriptors of the domain d.
func start(t *testing.T, settings, descriptors string) *mesh {
	t.Helper()
	m := &mesh{t: t}
	table := limits.NewTable(limits.DefaultMaxKeys, m.Now)
	g := gateway.New(gateway.Options{Reporter: m, Counting: &limits.Counting{Local: table, Global: table, Now: m.Now}, Log: slog.Default()})
	t.Cleanup(g.Close)
	m.Site = New(g, func() *tls.Config { return nil })
	t.Cleanup(m.Close)
	m.reload(settings, descriptors)
	return m
}

func (m *mesh) reload(settings, descriptors string) {
	m.t.Helper()
	plan, err := prepare(settings, "domain: d\ndescriptors: ["+descriptors+"]")
	if err != nil {
		m.t.Fatal(err)
	}
	m.gateway.Commit(plan, 1)
}

func (m *mesh) post(body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	m.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/json", strings.NewReader(body)))
	return reply
}

// ask takes descriptors as "a=1,b=2|c=3". One may end in #HITS, or in @COUNT/UNIT for an override.
func (m *mesh) ask(domain, text string, hits int) *pb.RateLimitResponse {
	m.t.Helper()
	var descriptors []map[string]any
	for one := range strings.SplitSeq(text, "|") {
		d := map[string]any{}
		one, own, hasHits := strings.Cut(one, "#")
		if hasHits {
			d["hitsAddend"] = own
		}
		one, override, _ := strings.Cut(one, "@")
		if count, unit, found := strings.Cut(override, "/"); found {
			d["limit"] = map[string]string{"requestsPerUnit": count, "unit": unit}
		}
		var entries []map[string]string
		for entry := range strings.SplitSeq(one, ",") {
			key, value, _ := strings.Cut(entry, "=")
			entries = append(entries, map[string]string{"key": key, "value": value})
		}
		d["entries"] = entries
		descriptors = append(descriptors, d)
	}
	body, _ := json.Marshal(map[string]any{"domain": domain, "descriptors": descriptors, "hits_addend": hits})
	reply, answer := m.post(string(body)), new(pb.RateLimitResponse)
	if err := protojson.Unmarshal(reply.Body.Bytes(), answer); err != nil || (reply.Code == http.StatusTooManyRequests) != (answer.GetOverallCode() == pb.RateLimitResponse_OVER_LIMIT) {
		m.t.Fatalf("%s: %d %s", text, reply.Code, reply.Body)
	}
	return answer
}

// brief is as in "OVER 5 !0 -": the overall code, and what each has left, with ! if it is over and - if it has no limit.
func brief(answer *pb.RateLimitResponse) string {
	words := []string{strings.TrimSuffix(answer.GetOverallCode().String(), "_LIMIT")}
	for _, state := range answer.GetStatuses() {
		word := strconv.Itoa(int(state.GetLimitRemaining()))
		if state.GetCode() == pb.RateLimitResponse_OVER_LIMIT {
			word = "!" + word
		} else if state.GetCurrentLimit() == nil && word == "0" {
			word = "-"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (m *mesh) expect(descriptors string, answers ...string) {
	m.t.Helper()
	for i, want := range answers {
		if got := brief(m.ask("d", descriptors, 0)); got != want {
			m.t.Fatalf("%s, call %d: %s, want %s", descriptors, i+1, got, want)
		}
	}
}

// countdown is the answers of one descriptor with that much left, and that many more calls.
func countdown(left, over int) (answers []string) {
	for ; left > 0; left-- {
		answers = append(answers, fmt.Sprint("OK ", left-1))
	}
	for range over {
		answers = append(answers, "OVER !0")
	}
	return answers
}

func limit(count int, unit string, more ...string) string {
	return fmt.Sprintf("rate_limit: { requests_per_unit: %d, unit: %s, %s }", count, unit, strings.Join(more, ", "))
}
