package llm

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// newDecoder leaves repeated names and bad UTF-8 to whoever cares about them. It does not copy a *bytes.Buffer.
func newDecoder(r io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// eachMember reads an object. visit must read the value of each name that it is given.
func eachMember(d *jsontext.Decoder, visit func(name string) error) error {
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != '}' {
		var name jsontext.Token
		if name, err = d.ReadToken(); err == nil {
			err = visit(name.String())
		}
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// eachElement is eachMember for an array.
func eachElement(d *jsontext.Decoder, visit func() error) error {
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != ']' {
		err = visit()
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// brokeOff reports whether a decoder failed for want of more bytes, and not for those that it had.
func brokeOff(err error) bool {
	_, malformed := errors.AsType[*jsontext.SyntacticError](err)
	return !malformed || errors.Is(err, io.ErrUnexpectedEOF)
}

func unquote(quoted jsontext.Value) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // the decoder has checked it
	return string(text)
}
