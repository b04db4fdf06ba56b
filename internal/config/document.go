package config

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/yamldoc"
	"github.com/tidegate/tidegate/telemetry"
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
	env   Env
}

// Read is the Reader of the file system. It stops just past the size limit, which decoding then reports.
func Read(path string) ([]byte, error) {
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
func Load(path string, read Reader, env Env) (*Document, error) {
	content, err := read(path)
	if err != nil {
		return nil, err
	}
	doc := &Document{
		Report: check.NewReport(path), env: env,
		Files: &files.Loader{Dir: filepath.Dir(path), Read: read, SkipKeys: env == nil, Used: map[string][]byte{path: content}},
	}
	if doc.At = yamldoc.Decode(content, &doc.Settings, doc.Report, doc.options()); doc.At != nil {
		doc.settle()
	}
	return doc, nil
}

func (d *Document) options() yamldoc.Options { return yamldoc.Options{Env: d.env, Planned: planned} }

// settle gives the node settings their defaults and checks them.
func (d *Document) settle() {
	listeners := d.At.Key("listen")
	if len(d.Listen) == 0 {
		d.Listen = []listen.Settings{{Address: ":8080"}}
		if listeners.Present() {
			listeners.Errorf("is empty; give an address, or remove the key")
		}
	}
	d.Admin.Listen = cmp.Or(d.Admin.Listen, "127.0.0.1:9901")
	d.Fleet = cmp.Or(d.Fleet, "tidegate")
	d.DataDir = d.Files.Resolve(cmp.Or(d.DataDir, "tidegate-data"))
	if d.AccessLog.IsPath() {
		d.AccessLog = telemetry.LogTarget(d.Files.Resolve(string(d.AccessLog)))
	}
	d.Redis.Check(d.At.Key("redis"))
	d.Connections.Check(d.At.Key("connections"))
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
	at = yamldoc.Decode(content, &included, d.Report.Include(d.Files.Resolve(d.ConsumersFile)), d.options())
	return included, at
}

// CheckReloadable reports each setting that differs from the running ones and needs a restart to change.
// Applying the rest would leave the file saying one thing and the node doing another.
func (d *Document) CheckReloadable(running *Settings) {
	if d.At == nil {
		return
	}
	for field, changed := range map[*check.Field]bool{
		d.At.Key("listen"):                  !slices.Equal(d.Addresses(), running.Addresses()),
		d.At.Key("connections"):             d.Connections != running.Connections,
		d.At.Key("data_dir"):                d.DataDir != running.DataDir,
		d.At.Key("fleet"):                   d.Fleet != running.Fleet,
		d.At.Key("admin").Key("listen"):     d.Admin.Listen != running.Admin.Listen,
		d.At.Key("redis"):                   d.Redis != running.Redis,
		d.At.Key("nats"):                    d.NATS != running.NATS,
		d.At.Key("tracing").Key("endpoint"): d.Tracing.Endpoint != running.Tracing.Endpoint,
	} {
		if changed {
			field.Errorf("changing %s needs a restart; until then, no edit to this file is applied", field.Path())
		}
	}
}
