package attribution

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
)

// ErrNotJSON is the error of a body that cannot be read at all.
var ErrNotJSON = errors.New(`the body is not JSON; send a conversion such as {"goal": "purchase", "user": "42"}, or a list of them`)

// earliestTime catches a time that was never set, as Go's zero is.
var earliestTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// Conversion is one that has been checked and can be stored. It no longer has the user's key.
type Conversion struct {
	goal      string
	upstreams []string
	user      digest
	request   hash
	// identity is what a duplicate shares with it, besides the user.
	identity digest
	value    float64
	time     time.Time
}

// report is a conversion as a backend sends it.
type report struct {
	goal, upstream, requestID, id string
	user                          []string
	value                         float64
	time                          time.Time
}

// identity takes a report without an id for the same as any that says the same. A retry then never doubles a value.
func (r report) identity() digest {
	if r.id != "" {
		return selector.NewKey("conversion", r.goal, r.id)
	}
	return selector.NewKey("conversion", r.goal, r.requestID, strconv.FormatFloat(r.value, 'g', -1, 64), r.time.UTC().Format(time.RFC3339Nano))
}

func (p *plan) fromRule(rec *record.Record, reached record.Conversion) Conversion {
	return Conversion{
		goal: reached.Goal, upstreams: p.sharing(reached.Goal, rec.Upstream), user: rec.User.Key, value: reached.Value, time: rec.End(),
		identity: report{goal: reached.Goal, requestID: rec.RequestID, value: reached.Value}.identity(),
		request:  hashRequest(rec.RequestID),
	}
}

// parse reads one conversion or a list, and returns none unless all are valid. Its errors never repeat a user's key.
func (p *plan) parse(body []byte, now time.Time) ([]Conversion, error) {
	if !json.Valid(body) {
		return nil, ErrNotJSON
	}
	var items []json.RawMessage
	isList := bytes.TrimSpace(body)[0] == '[' && json.Unmarshal(body, &items) == nil
	if !isList {
		items = []json.RawMessage{body}
	}
	conversions := make([]Conversion, len(items))
	for i, item := range items {
		r, err := readReport(item)
		if err == nil {
			conversions[i], err = p.accept(r, now)
		}
		if err != nil && isList {
			return nil, fmt.Errorf("conversion %d of %d: %w; none was stored", i+1, len(items), err)
		} else if err != nil {
			return nil, err
		}
	}
	return conversions, nil
}

func readReport(item []byte) (r report, err error) {
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(item))
	if decoder.UseNumber(); decoder.Decode(&fields) != nil {
		return r, errors.New("a conversion is an object, with goal and either user or request_id")
	}
	texts := map[string]*string{"goal": &r.goal, "upstream": &r.upstream, "request_id": &r.requestID, "id": &r.id}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[name]; {
		case texts[name] != nil:
			*texts[name], err = readText(value)
		case name == "user":
			r.user, err = readUser(value)
		case name == "value":
			r.value, err = readValue(value)
		case name == "time":
			r.time, err = readTime(value)
		default:
			name, err = check.Quote(name), errors.New("is not a field; there are goal, user, request_id, value, id, time and upstream")
		}
		if err != nil {
			return r, fmt.Errorf("%s %w", name, err)
		}
	}
	return r, nil
}

// readText keeps a number's digits as they were written, since an id can have more than a float does.
func readText(value any) (string, error) {
	switch v := value.(type) {
	case nil:
		return "", nil
	case string:
		return v, nil
	case json.Number:
		return v.String(), nil
	}
	return "", errors.New("must be text or a number")
}

func readUser(value any) (user []string, err error) {
	parts, isList := value.([]any)
	if value == nil || value == "" {
		return nil, nil
	} else if !isList {
		parts = []any{value}
	}
	for _, part := range parts {
		text, err := readText(part)
		if err != nil || text == "" {
			return nil, errors.New("must be text or a number, or a list with one for each selector of `sticky`")
		}
		user = append(user, text)
	}
	return user, nil
}

func readValue(value any) (float64, error) {
	if value == nil {
		return 0, nil
	}
	text, _ := readText(value)
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || math.Abs(number) > canary.MaxValue {
		return 0, fmt.Errorf("must be a number from %g to %g", -canary.MaxValue, canary.MaxValue)
	}
	return number, nil
}

func readTime(value any) (time.Time, error) {
	if value == nil {
		return time.Time{}, nil
	}
	text, _ := value.(string)
	t, err := time.Parse(time.RFC3339, text)
	if err != nil || t.Before(earliestTime) {
		return t, errors.New("must be a recent time with its zone, as in 2026-03-01T12:00:00Z")
	}
	return t, nil
}

func (p *plan) accept(r report, now time.Time) (Conversion, error) {
	c := Conversion{goal: r.goal, upstreams: p.upstreams[r.goal], identity: r.identity(), value: r.value, time: cmp.Or(r.time, now)}
	switch {
	case r.goal == "":
		return c, fmt.Errorf("goal is missing; %s", p.offerGoals())
	case len(c.upstreams) == 0:
		return c, fmt.Errorf("no upstream has the goal %s; %s", check.Quote(r.goal), p.offerGoals())
	case r.upstream != "" && !slices.Contains(c.upstreams, r.upstream):
		return c, fmt.Errorf("%s is not an upstream with the goal %s; it is a goal of %s", check.Quote(r.upstream), r.goal, someOf(c.upstreams))
	case r.user != nil:
		c.user = canary.UserKey(r.user...)
	case r.requestID != "":
		c.request = hashRequest(r.requestID)
	default:
		return c, errors.New("give user, the value of the upstream's `sticky`, or request_id, the X-Request-Id of one of their requests")
	}
	if r.upstream != "" {
		c.upstreams = []string{r.upstream}
	}
	if c.time.After(now) {
		c.time = now
	}
	return c, nil
}

func (p *plan) offerGoals() string {
	if len(p.upstreams) == 0 {
		return "list it under an upstream's `canary.goals`"
	}
	return "the goals are " + someOf(slices.Sorted(maps.Keys(p.upstreams)))
}

func someOf(names []string) string {
	const shown = 20
	if len(names) > shown {
		names = append(names[:shown:shown], "…")
	}
	return strings.Join(names, ", ")
}

func (c Conversion) stored(hashed hasher) conversion {
	s := conversion{Goal: c.goal, Upstreams: c.upstreams, User: hashed(c.user), Key: hashed(c.identity), Value: c.value, Time: c.time.UnixMilli()}
	if s.User == 0 {
		s.Request = c.request
	}
	return s
}
