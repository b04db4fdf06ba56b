package config

import (
	"bytes"
	"errors"
	"reflect"
	"slices"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

// sharedKeys is the sections that a fleet keeps in NATS under `source: nats`. Each node's file has the rest.
var sharedKeys = []string{"preview", "attribution", "consumers", "jwt", "auth_failures", "llm", "limits", "upstreams", "routes"}

func isShared(key string) bool { return slices.Contains(sharedKeys, key) }

// nodeField returns the index in Settings of a top-level key that belongs to a node, or nil.
func nodeField(key string) []int {
	for field := range reflect.TypeFor[Settings]().Fields() {
		if key != "" && field.Tag.Get("yaml") == key && !isShared(key) {
			return field.Index
		}
	}
	return nil
}

func isNodeKey(key string) bool { return nodeField(key) != nil }

// LoadNode is Load for the node settings alone.
func LoadNode(path string, env Env) (*Document, error) { return load(path, path, Read, env, isShared) }

// Shared is a fleet's document.
type Shared struct {
	// Name is what messages call it.
	Name string
	// Content is nil while the fleet has none.
	Content []byte
}

// LoadFleet is Load for the node settings of the file at path together with a fleet's document. That document may
// repeat node settings, as a copy of the file does, but cannot change them.
func LoadFleet(path string, read Reader, env Env, shared Shared) (*Document, error) {
	doc, err := load(path, path, read, env, isShared)
	if err != nil || doc.At == nil {
		return doc, err
	}
	if shared.Content == nil {
		doc.awaitFleet()
		return doc, nil
	}
	node, report := doc.At, doc.Report.Include(shared.Name)
	doc.text, doc.secrets = yamldoc.Parse(shared.Content, report), nil
	if doc.At = doc.decode(report, isNodeKey); doc.At == nil {
		return doc, nil
	}
	doc.checkRepeats(path, report)
	doc.refuseLiteralSecrets(report)
	doc.At.Adopt(node)
	return doc, nil
}

// awaitFleet makes a document without routes valid. What depends on them is checked when they come.
func (d *Document) awaitFleet() {
	d.Waiting = true
	d.At.Define("routes", check.Position{}, check.Position{}, "").MarkUnknown()
	for i, l := range d.Listen {
		if l.TLS != nil && l.TLS.ACME != nil && len(l.TLS.ACME.Domains) == 0 {
			d.At.Key("listen").Index(i).Key("tls").Key("acme").MarkUnknown()
		}
	}
}

func (d *Document) refuseLiteralSecrets(report *check.Report) {
	for _, value := range slices.Concat(d.secrets, d.text.Unused(report, unused{})) {
		if _, hashed := hashOf(value); !isNodeKey(value.At.Keys()[0]) && isSecret(value) && !hashed {
			value.At.Errorf("looks like a secret, which `source: nats` never stores; put it in each node's environment and write ${NAME}")
		}
	}
}

// checkRepeats reports the node settings in a fleet's document that are not those of the file.
func (d *Document) checkRepeats(path string, report *check.Report) {
	if !slices.ContainsFunc(d.text.Keys(), isNodeKey) {
		return
	}
	var repeated, own Settings
	options := yamldoc.Options{Env: d.env, Skip: func(key string) bool { return !isNodeKey(key) }, OnValue: d.noteValue}
	at := d.text.Decode(&repeated, report, options)
	options.OnValue = nil
	yamldoc.Decode(d.Files.Used[path], &own, check.NewReport(path), options)
	for _, key := range d.text.Keys() {
		if i := nodeField(key); i != nil && !reflect.DeepEqual(reflect.ValueOf(repeated).FieldByIndex(i).Interface(), reflect.ValueOf(own).FieldByIndex(i).Interface()) {
			at.Key(key).KeyErrorf("%q is a node setting, and differs from this node's; change it in each node's file, and leave it out here", key)
		}
	}
}

// Revision returns what is kept of the document: its public form, which for a fleet is without the node's settings.
func (d *Document) Revision() ([]byte, error) {
	content := d.Public()
	if d.Source != NATS || !slices.ContainsFunc(d.text.Keys(), isNodeKey) {
		return content, nil
	}
	report := check.NewReport("the settings without the node's own")
	text := yamldoc.Parse(content, report)
	if text == nil {
		return nil, report.Err()
	}
	for _, key := range slices.DeleteFunc(text.Keys(), func(key string) bool { return !isNodeKey(key) }) {
		if len(text.Keys()) == 1 {
			return nil, errors.New("the document has only node settings, which a fleet does not share; give it `routes`")
		}
		var err error
		if text, err = text.Detach(key); err == nil {
			text, err = text.Delete(key)
		}
		if err != nil {
			return nil, err
		}
	}
	// An alias can carry a node's secret to a setting that takes it for plain text.
	text.Decode(new(Settings), check.NewReport(""), yamldoc.Options{OnValue: func(value yamldoc.Scalar) error {
		if anyMask.MatchString(value.Typed) {
			report.Add(check.Problem{Path: value.At.Path(), Message: "is an alias of a node's secret, which `source: nats` never stores; write ${NAME}"})
		}
		return nil
	}})
	if err := report.Err(); err != nil {
		return nil, err
	}
	return bytes.TrimLeft(text.Bytes(), "\r\n"), nil
}
