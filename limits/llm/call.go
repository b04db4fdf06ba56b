package llm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxModelBytes = 256
	// maxCount keeps the product of a cap and its copies within an int64.
	maxCount = 1e9
)

// Mistake is what is wrong with a call. It quotes nothing of it.
type Mistake string

func (m Mistake) Error() string { return string(m) }

const errBadModel = Mistake("model is over 256 bytes long, or has a control character")

// Call is what the gateway needs to know of a call's body.
type Call struct {
	Model string
	// Text is an estimate of the prompt's tokens, but for its media.
	Text, Media int64
	body        []byte
	// fields has the controls that the body gives, by their usual names.
	fields map[string]field
	// prompts is how many there are, if `prompt` is a list of them.
	prompts int64
	// background is set if any provider might read the body as asking for that. It is no control, since it is text for images.
	background bool
}

// field is a control's value, and where it lies in the body.
type field struct {
	kind       jsontext.Kind
	number     float64
	start, end int
}

// controls are the fields that decide what a call costs, with the kind of value that each takes.
var controls = map[string]jsontext.Kind{
	"model": '"', "stream": 't', "max_tokens": '0', "max_completion_tokens": '0', "max_output_tokens": '0', "n": '0', "best_of": '0',
	"stream_options": '{', "stream_options.include_usage": 't',
	"generationConfig": '{', "generationConfig.maxOutputTokens": '0', "generationConfig.candidateCount": '0',
	"parameters": '{', "parameters.max_tokens": '0', "parameters.n": '0',
}

var kindNames = map[jsontext.Kind]string{'"': "text", 't': "true or false", '0': "a number", '{': "an object"}

// fold is how the most lenient server reads a name. Go's JSON also takes the long s and the Kelvin sign for s and k.
func fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

var controlsByFold = func() map[string]string {
	names := map[string]string{}
	for name := range controls {
		names[fold(name)] = name
	}
	return names
}()

// Gemini takes both spellings.
var snakeCase = []string{"generation_config", "max_output_tokens", "candidate_count"}

// Parse reads a body in one pass. The error is a Mistake. A control that is repeated, oddly spelled or of an odd type is
// one, since a provider might not read it as the gateway does.
func Parse(body []byte) (*Call, error) {
	c := &Call{body: body, fields: map[string]field{}}
	p := parser{Call: c, Decoder: newDecoder(bytes.NewBuffer(body))}
	if p.PeekKind() != '{' {
		return nil, whyNoObject(body)
	}
	err := p.controlled("")
	if _, more := p.ReadToken(); err == nil && !errors.Is(more, io.EOF) {
		err = Mistake("the body goes on after its JSON object")
	}
	if syntax, found := errors.AsType[*jsontext.SyntacticError](err); found {
		return nil, Mistake(fmt.Sprintf("the body is not valid JSON, at byte %d", syntax.ByteOffset))
	} else if _, found := errors.AsType[Mistake](err); err != nil && !found {
		return nil, Mistake("the body is not valid JSON")
	}
	c.Text = tokensOf(p.text)
	return c, err
}

func whyNoObject(body []byte) Mistake {
	if slices.ContainsFunc([]string{"\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"}, func(mark string) bool { return bytes.HasPrefix(body, []byte(mark)) }) {
		return "the body starts with a byte order mark; send it as UTF-8 without one"
	}
	return "the body is not a JSON object"
}

type parser struct {
	*Call
	*jsontext.Decoder
	text int64
}

// controlled reads an object that may have controls, whose names start so.
func (p *parser) controlled(prefix string) error {
	return eachMember(p.Decoder, func(name string) error {
		var usual string
		if len(name) <= maxModelBytes && !strings.Contains(name, ".") {
			folded := fold(prefix + name)
			usual = controlsByFold[folded]
			p.background = p.background || folded == "background" && p.PeekKind() != 'f' && p.PeekKind() != 'n'
		}
		if usual == "" {
			return p.value(prefix, name, name == "tools" || name == "functions" || name == "response_format")
		}
		if _, twice := p.fields[usual]; twice {
			return Mistake("the body has " + usual + " twice")
		}
		if prefix+name != usual && (!strings.HasPrefix(usual, "generationConfig") || !slices.Contains(snakeCase, name)) {
			return Mistake("the body spells " + usual + " in another way")
		}
		return p.control(usual)
	})
}

func (p *parser) control(name string) (err error) {
	f, wanted := field{kind: p.PeekKind()}, controls[name]
	if f.kind != wanted && f.kind != 'n' && f.kind != 0 && (f.kind != 'f' || wanted != 't') {
		return Mistake(name + " must be " + kindNames[wanted])
	}
	if f.kind == '{' {
		f.start = int(p.InputOffset()) + bytes.IndexByte(p.body[p.InputOffset():], '{')
		p.fields[name] = f
		return p.controlled(name + ".")
	}
	value, err := p.ReadValue()
	f.end = int(p.InputOffset())
	switch f.start = f.end - len(value); {
	case err != nil:
	case f.kind == '0':
		f.number, _ = strconv.ParseFloat(string(value), 64) // one out of range is infinite
	case f.kind == '"':
		if p.Model = unquote(value); !usableModel(p.Model) {
			err = errBadModel
		}
	}
	p.fields[name] = f
	return err
}

func usableModel(name string) bool {
	return len(name) <= maxModelBytes && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar })
}

// value adds any other to the estimate. All within a schema is text to the model, and so are its names.
func (p *parser) value(parent, name string, schema bool) error {
	switch p.PeekKind() {
	case '{':
		return eachMember(p.Decoder, func(inner string) error {
			if schema {
				p.text += int64(len(inner))
			}
			return p.value(name, inner, schema || inner == "input" && parent != "" || inner == "args" || inner == "schema")
		})
	case '[':
		return eachElement(p.Decoder, func() error {
			switch kind := p.PeekKind(); {
			case kind == '0':
				p.text += quarters // a prompt may be given as tokens
			case name == "prompt" && parent == "" && p.StackDepth() == 2:
				p.prompts++
			}
			return p.value(parent, name, schema)
		})
	}
	value, err := p.ReadValue()
	const perMessage = 3 * quarters
	switch {
	case err != nil || value.Kind() != '"':
	case schema && parent != "input_image_mask":
		p.text += textQuarters(value)
	case isOpaque(name, value):
	case isMedia(parent, name, value):
		p.Media++
	case name == "role":
		p.text += perMessage + textQuarters(value)
	default:
		p.text += textQuarters(value)
	}
	return err
}

// Input returns the estimate of the whole prompt.
func (c *Call) Input() int64 { return c.Text + c.Media*mediaTokens }

// Streams reports whether the body or the API asks for a stream.
func (c *Call) Streams(api *API) bool { return api.alwaysStreams || c.fields["stream"].kind == 't' }

// Output returns the cap on one completion, or 0 if there is none, and how many completions there are. Of two caps a
// provider may heed either.
func (c *Call) Output(api *API) (each, copies int64) {
	largest := func(names []string) (most float64) {
		for _, name := range names {
			most = max(most, math.Ceil(c.fields[name].number))
		}
		return most
	}
	return int64(min(largest(api.caps), maxCount)), int64(min(max(largest(api.copies), 1)*float64(max(c.prompts, 1)), maxCount))
}
