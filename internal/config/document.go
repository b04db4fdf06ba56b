package config

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/internal/yamldoc"
	"github.com/tidegate/tidegate/telemetry"
)

// The defaults by which the command line finds a node.
const (
	DefaultAdmin   = "127.0.0.1:9901"
	DefaultDataDir = "tidegate-data"
)

// Env looks up an environment variable. A nil Env stands for a machine without the secrets: values that use
// a variable, and files of certificates and keys, go unchecked.
type Env func(name string) (string, bool)

// Reader returns a file's content.
type Reader func(path string) ([]byte, error)

// Document is a decoded file whose node settings have been checked and given their defaults. The rest is
// checked by whoever builds on it, against At.
type Document struct {
	Settings
	// At is nil if the file could not be parsed.
	At     *check.Field
	Report *check.Report
	// Files loads what the document refers to, and has the document itself among those used.
	Files *files.Loader
	// Waiting is set for a node of a fleet that has no routes to serve yet.
	Waiting bool
	// Provisional is set for a file that stands in for a fleet's settings.
	Provisional bool
	// Operators is empty if the node is to generate a token. AdminTLS is nil for cleartext.
	Operators auth.Operators
	AdminTLS  *listen.TLS
	// RLSTLS is nil for cleartext.
	RLSTLS *tls.Config

	env Env
	// text is what revisions are kept of, and secrets is those of its values that may hold one.
	text    *yamldoc.Text
	secrets []yamldoc.Scalar
}

// Read is the Reader of the file system. It stops just past the size limit, which decoding then reports.
func Read(path string) ([]byte, error) {
	if strings.HasSuffix(path, files.Listing) {
		return files.List(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content bytes.Buffer
	if info, err := file.Stat(); err == nil {
		content.Grow(int(min(info.Size(), yamldoc.MaxSize)) + bytes.MinRead)
	}
	if _, err := content.ReadFrom(io.LimitReader(file, yamldoc.MaxSize+1)); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Load reads and decodes the file at path. The error is only that of reading it; problems with its content
// are in the document's report.
func Load(path string, read Reader, env Env) (*Document, error) { return LoadAs(path, path, read, env) }

// Sent is what messages call a document that came through the API.
const Sent = "document"

// LoadAs is Load for a file that messages are to call by another name.
func LoadAs(name, path string, read Reader, env Env) (*Document, error) {
	doc, err := load(name, path, read, env, nil)
	if err == nil && doc.Source == NATS {
		if doc.refuseLiteralSecrets(doc.Report); !slices.ContainsFunc(doc.text.Keys(), isShared) {
			doc.awaitFleet()
		}
	}
	return doc, err
}

func load(name, path string, read Reader, env Env, skip func(key string) bool) (*Document, error) {
	content, err := read(path)
	if err != nil {
		return nil, err
	}
	doc := &Document{
		Report: check.NewReport(name), env: env,
		Files: &files.Loader{Dir: filepath.Dir(path), Read: read, SkipKeys: env == nil, Used: map[string][]byte{path: content}},
	}
	doc.text = yamldoc.Parse(content, doc.Report)
	if doc.At = doc.decode(doc.Report, skip); doc.At != nil {
		doc.settle()
	}
	return doc, nil
}

func (d *Document) decode(report *check.Report, skip func(key string) bool) *check.Field {
	return d.text.Decode(&d.Settings, report, yamldoc.Options{Env: d.env, Skip: skip, OnValue: d.noteValue})
}

// settle gives the node settings their defaults and checks them.
func (d *Document) settle() {
	listeners := d.At.Key("listen")
	// A node that is only a rate limit service opens no port for traffic.
	onlyRLS := d.RLS != nil && len(d.Routes) == 0 && d.Source != NATS && !listeners.Present() && d.At.Key("routes").Known()
	if len(d.Listen) == 0 && !onlyRLS {
		d.Listen = []listen.Settings{{Address: ":8080"}}
		if listeners.Present() {
			listeners.Errorf("is empty; give an address, or remove the key")
		}
	}
	d.Admin.Listen = cmp.Or(d.Admin.Listen, DefaultAdmin)
	d.Operators = auth.NewOperators(d.Admin.Token, d.Admin.Tokens, d.At.Key("admin"))
	if pair, at := d.Admin.TLS, d.At.Key("admin").Key("tls"); pair != nil && at.Require("cert", "cert.pem") {
		d.AdminTLS = (&listen.TLSSettings{KeyPair: *pair}).Load(at, d.Files, nil)
	}
	d.Source = cmp.Or(d.Source, File)
	d.Fleet = cmp.Or(d.Fleet, units.DefaultFleet)
	d.DataDir = d.Files.Resolve(cmp.Or(d.DataDir, DefaultDataDir))
	if d.AccessLog.IsPath() {
		d.AccessLog = telemetry.LogTarget(d.Files.Resolve(string(d.AccessLog)))
	}
	d.RedisTLS = d.Redis.Load(d.At.Key("redis"), d.Files)
	d.NATS.Settle(d.At.Key("nats"), d.Files)
	listen.CheckSecrets(d.Listen, listeners, d.Source == NATS && d.At.Key("nats").Key("url").Present())
	d.Connections.Check(d.At.Key("connections"))
	d.Protect.Check(d.At.Key("protect"))
	d.settleRLS()
	if own := d.Admin.Monitoring; own != "" && slices.ContainsFunc(append(d.Addresses(), d.Admin.Listen, d.RLS.Address()), own.Collides) {
		d.At.Key("admin").Key("monitoring").Errorf("another listener also uses %s; give them different ports", own)
	}
	addresses := d.Addresses()
	for i, address := range addresses {
		switch {
		case address == "":
		case slices.ContainsFunc(addresses[:i], address.Collides):
			listeners.Index(i).Errorf("an earlier listener also uses %s; give them different ports", address)
		case address.Collides(d.Admin.Listen):
			d.At.Key("admin").Key("listen").Errorf("the admin listener and `listen` both use %s; give them different ports", d.Admin.Listen)
		}
	}
}

// Addresses returns those of the listeners, in order.
func (s *Settings) Addresses() []listen.Address {
	addresses := make([]listen.Address, len(s.Listen))
	for i, l := range s.Listen {
		addresses[i] = l.Address
	}
	return addresses
}

// IncludedConsumers decodes the `consumers_file`. The field is nil if there is none that can be parsed.
func (d *Document) IncludedConsumers() (included Consumers, at *check.Field) {
	content, ok := d.Files.Load(d.ConsumersFile, d.At.Key("consumers_file"))
	if !ok {
		return included, nil
	}
	at = yamldoc.Decode(content, &included, d.Report.Include(d.Files.Resolve(d.ConsumersFile)), yamldoc.Options{Env: d.env, OnValue: refuseMask})
	return included, at
}

// CheckReloadable reports each setting that differs from the running ones and needs a restart to change.
// Applying the rest would leave the file saying one thing and the node doing another.
func (d *Document) CheckReloadable(running *Settings) {
	if d.At == nil {
		return
	}
	for _, path := range d.needsRestart(running) {
		field := d.At
		for _, key := range path {
			field = field.Key(key)
		}
		field.Errorf("changing %s needs a restart; until then, no edit to this file is applied", field.Path())
	}
}

func (s *Settings) needsRestart(running *Settings) (paths [][]string) {
	for path, changed := range map[string]bool{
		"listen":           !slices.Equal(s.Addresses(), running.Addresses()),
		"connections":      s.Connections != running.Connections,
		"data_dir":         s.DataDir != running.DataDir,
		"source":           s.Source != running.Source,
		"fleet":            s.Fleet != running.Fleet,
		"admin.listen":     s.Admin.Listen != running.Admin.Listen,
		"admin.monitoring": s.Admin.Monitoring != running.Admin.Monitoring,
		"redis":            !reflect.DeepEqual(s.Redis, running.Redis),
		"rls.listen":       s.RLS.Address() != running.RLS.Address(),
		"nats":             s.NATS != running.NATS,
		"tracing.endpoint": s.Tracing.Endpoint != running.Tracing.Endpoint,
	} {
		if changed {
			paths = append(paths, strings.Split(path, "."))
		}
	}
	return paths
}
