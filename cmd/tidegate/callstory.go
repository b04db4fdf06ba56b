package main

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

var meterings = map[record.Metering]string{
	record.Reported:  "as the provider reported",
	record.Estimated: "estimated, since the provider did not report them all",
	record.Reserved:  "as set aside, since the output could not be seen",
}

// callRows returns the rows of a story that tell of a call to a language model.
func callRows(call *record.LLM) [][]string {
	model := cmp.Or(call.Model, "none named")
	if call.Provider != "" {
		model += ", at " + call.Provider
	}
	if call.ProviderModel != "" {
		model += " as " + call.ProviderModel
	}
	facts := []string{model}
	for _, fact := range []struct {
		text  string
		holds bool
	}{
		{call.API, call.API != ""}, {"not metered", call.API == "" && call.Provider != ""}, {"translated", call.Translated},
		{"streamed", call.Stream}, {fmt.Sprintf("at most %d tokens of output", call.Cap), call.Cap > 0},
	} {
		if fact.holds {
			facts = append(facts, fact.text)
		}
	}
	rows := [][]string{{"Model", strings.Join(facts, "; ")}}
	switch call.MeteredBy {
	case "":
		return rows
	case record.Refunded:
		return append(rows, []string{"Tokens", "none, since no provider took the call on"})
	}
	rows = append(rows, []string{"Tokens", tokensText(call)}, []string{"Spend", "unknown, since the model has no price"})
	if call.Spend != nil {
		rows[len(rows)-1][1] = money(*call.Spend)
	}
	if call.FirstToken > 0 {
		rows = append(rows, []string{"First token", "after " + roughly(time.Duration(call.FirstToken))})
	}
	return rows
}

func tokensText(call *record.LLM) string {
	var cache []string
	if call.Cached > 0 {
		cache = append(cache, fmt.Sprint(call.Cached, " from the cache"))
	}
	if call.CacheWrite > 0 {
		cache = append(cache, fmt.Sprint(call.CacheWrite, " written to the cache"))
	}
	input := fmt.Sprint(call.Input, " in")
	if len(cache) > 0 {
		input += " (" + strings.Join(cache, ", ") + ")"
	}
	return fmt.Sprintf("%s and %d out, %s", input, call.Output, meterings[call.MeteredBy])
}

// callSummary tells of a call within a line.
func callSummary(call *record.LLM) string {
	text := cmp.Or(call.Model, "no model")
	if call.Total() == 0 {
		return text
	}
	if text += fmt.Sprintf(": %d tokens in, %d out", call.Input, call.Output); call.Spend != nil {
		text += ", spend " + money(*call.Spend)
	}
	if call.MeteredBy != record.Reported {
		text += " (" + string(call.MeteredBy) + ")"
	}
	return text
}

// money keeps two decimal places, or as many more as three digits need.
func money(amount float64) string {
	places := 2
	if amount > 0 {
		places = max(places, 2-int(math.Floor(math.Log10(amount))))
	}
	text := strconv.FormatFloat(amount, 'f', places, 64)
	for ; places > 2 && strings.HasSuffix(text, "0"); places-- {
		text = text[:len(text)-1]
	}
	return text
}
