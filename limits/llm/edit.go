package llm

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// splice replaces part of a body.
type splice struct {
	start, end int
	text       string
}

// LacksUsage reports whether the call's stream will have no usage unless the gateway asks for it.
func (c *Call) LacksUsage(api *API) bool {
	return api.takesStreamOptions && c.Streams(api) && c.fields["stream_options.include_usage"].kind != 't'
}

// Body returns the call's, in parts that share its memory. Every byte is as it came, but for the model unless that is
// empty, and for a stream's usage if that is to be asked for.
func (c *Call) Body(model string, askUsage bool) (parts [][]byte) {
	var splices []splice
	if model != "" && model != c.Model {
		quoted, _ := jsontext.AppendQuote(nil, model) // it has been checked
		splices = append(splices, c.set("", "model", string(quoted)))
	}
	if askUsage && c.fields["stream_options"].kind == '{' {
		splices = append(splices, c.set("stream_options", "include_usage", "true"))
	} else if askUsage {
		splices = append(splices, c.set("", "stream_options", `{"include_usage":true}`))
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	from := 0
	for i, s := range splices {
		// Two that go into an empty object have nothing else between them.
		if i > 0 && s.start == from && !strings.HasSuffix(splices[i-1].text, ",") {
			s.text = "," + s.text
		}
		parts, from = append(parts, c.body[from:s.start], []byte(s.text)), s.end
	}
	return append(parts, c.body[from:])
}

// set replaces a control, or else puts it first in its object.
func (c *Call) set(object, name, value string) splice {
	path, open := name, bytes.IndexByte(c.body, '{')
	if object != "" {
		path, open = object+"."+name, c.fields[object].start
	}
	if f, found := c.fields[path]; found {
		return splice{f.start, f.end, value}
	}
	member := `"` + name + `":` + value
	if bytes.TrimLeft(c.body[open+1:], " \t\r\n")[0] != '}' {
		member += ","
	}
	return splice{open + 1, open + 1, member}
}
