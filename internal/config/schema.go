package config

import (
	"encoding/json"
	"reflect"
	"sync"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/internal/upstream"
	"github.com/tidegate/tidegate/internal/yamldoc"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/protect"
	"github.com/tidegate/tidegate/limits/shed"
)

// Schema returns the JSON Schema of the settings, for editors. Callers must not change it.
func Schema() []byte { return schema() }

var schema = sync.OnceValue(func() []byte {
	root := yamldoc.Schema(reflect.TypeFor[Settings](), forms())
	root["title"] = "Tidegate settings"
	text, _ := json.MarshalIndent(root, "", "  ") // it has only maps, lists and text
	return append(text, '\n')
})

// forms has the shape of each value, and leaves ranges and the names of units to `tidegate check`.
func forms() map[reflect.Type]yamldoc.Form {
	const (
		number   = `(?:\d+(?:\.\d+)?|\.\d+)`
		gap      = "[\\s\u00a0]*"
		quantity = number + gap + `[A-Za-z]+`
		duration = `(?:` + quantity + gap + `)+`
	)
	rate := number + gap + `[A-Za-z]*` + gap + `(?:/|` + yamldoc.AnyCase("per") + `)` + gap + `(?:[A-Za-z]|[\d.].*[A-Za-z]).*`
	selects := yamldoc.AnyCase("ip", "consumer", "group", "route", "method", "path", "model") + `\s*:?|` +
		yamldoc.AnyCase("header", "cookie", "query", "claim", "param") + `\s*:[^,]+`
	selectors := []string{"ip", "consumer", "group", "route", "method", "path", "model", "header:X-User-Id", "cookie:session", "query:user", "claim:sub", "param:id"}
	return map[reflect.Type]yamldoc.Form{
		reflect.TypeFor[units.Duration]():    {Pattern: duration, Examples: []string{"500ms", "5s", "1m30s", "2h"}},
		reflect.TypeFor[units.Pause]():       {Examples: []string{"0s", "5s"}},
		reflect.TypeFor[units.Rate]():        {Pattern: rate, Examples: []string{"50/s", "600/m", "2/3s"}},
		reflect.TypeFor[units.Size]():        {Pattern: quantity, Examples: []string{"512KiB", "10MiB", "1GiB"}},
		reflect.TypeFor[units.Percent]():     {Pattern: number + gap + `%`, Examples: []string{"1%", "50%", "100%"}},
		reflect.TypeFor[units.Network]():     {Examples: []string{"10.0.0.0/8", "192.0.2.1"}},
		reflect.TypeFor[selector.Selector](): {Pattern: selects, Examples: selectors},
		reflect.TypeFor[canary.Sticky]():     {Pattern: selects + "|" + yamldoc.AnyCase("none"), Examples: append([]string{"none"}, selectors...)},
		reflect.TypeFor[limits.Allowance]():  {Pattern: yamldoc.AnyCase("unlimited")},
		reflect.TypeFor[limits.Zone]():       {Examples: []string{"UTC", "Europe/Berlin", "America/New_York"}},
		reflect.TypeFor[record.Priority]():   {Pattern: yamldoc.AnyCase("critical", "high", "normal", "low"), Examples: []string{"critical", "high", "normal", "low"}},
		reflect.TypeFor[upstream.Eject]():    {Pattern: yamldoc.AnyCase("off", "false")},
		reflect.TypeFor[protect.Settings]():  {Pattern: yamldoc.AnyCase("off", "false")},
		reflect.TypeFor[shed.Settings]():     {Pattern: yamldoc.AnyCase("adaptive")},
	}
}
