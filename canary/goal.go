package canary

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// MaxGoals is the most goals that an upstream can have.
const MaxGoals = 16

// MaxValue bounds the value of one conversion, either way from zero.
const MaxValue = 1e12

// Goal is an entry of `goals`: a name, or a name with a rule on the reply.
type Goal struct {
	Name   string               `yaml:"name" doc:"What conversions call it."`
	When   expression.Condition `yaml:"when" doc:"An expression that says which requests reach it. Default: none do, and backends report it."`
	Status []int                `yaml:"status" doc:"The statuses that the reply must have. Default: any 2xx."`
	Value  string               `yaml:"value_header" doc:"A header of the reply that has the conversion's value. Default: none."`
}

// UnmarshalShorthand reads a name.
func (g *Goal) UnmarshalShorthand(word string) error {
	g.Name = word
	return nil
}

func checkGoals(goals []Goal, at *check.Field) {
	if len(goals) > MaxGoals {
		at.Errorf("has more than %d", MaxGoals)
		return
	}
	for i, g := range goals {
		field := at.Index(i)
		if !field.Known() || g.Name == "" && !field.Require("name", "purchase") {
			continue
		}
		if err := check.Name(g.Name); err != nil {
			field.Errorf("%v", err)
		} else if slices.ContainsFunc(goals[:i], func(earlier Goal) bool { return earlier.Name == g.Name }) {
			field.Errorf("%s is listed twice", check.Quote(g.Name))
		}
		if field.Key("status").Present() || field.Key("value_header").Present() {
			field.Require("when", `method == "POST" && path == "/orders"`)
		}
		if header := field.Key("value_header"); header.Present() && header.Known() && !httpguts.ValidHeaderFieldName(g.Value) {
			header.Errorf("%s is not a header name", header.Word())
		}
		if statuses := field.Key("status"); statuses.Present() && statuses.Known() && len(g.Status) == 0 {
			statuses.Errorf("is empty, so no reply would count; remove the key for any 2xx")
		}
		for j, status := range g.Status {
			if code := field.Key("status").Index(j); code.Known() && (status < http.StatusOK || status > 599) {
				code.Errorf("%d is not the status of a final reply", status)
			}
		}
	}
}

// Reached returns the goals whose rules a reply meets. A value that is missing or no number counts as 0.
func (s *Splitter) Reached(req *gate.Request, status int, reply http.Header) (reached []record.Conversion) {
	facts := expression.Facts{Request: req}
	for _, g := range s.settings.Goals {
		if !g.When.Given() || !slices.Contains(g.Status, status) && (len(g.Status) > 0 || status/100 != 2) || !g.When.Holds(&facts, false) {
			continue
		}
		conversion := record.Conversion{Goal: g.Name}
		if value, err := strconv.ParseFloat(strings.TrimSpace(reply.Get(g.Value)), 64); err == nil && math.Abs(value) <= MaxValue {
			conversion.Value = value
		}
		reached = append(reached, conversion)
	}
	return reached
}
