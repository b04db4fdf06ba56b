package config

import (
	"cmp"
	"io"
	"os"
	"path/filepath"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/yamldoc"
	"github.com/tidegate/tidegate/telemetry"
)

// Env looks up an environment variable. A nil Env leaves every value that uses one unchecked.
type Env func(name string) (string, bool)

// Document is a decoded file whose node settings have been checked and given their defaults. Its routes,
// limits and upstreams are checked by whoever builds on them, against At.
type Document struct {
	Settings
	// At is nil if the file could not be parsed.
	At     *check.Field
	Report *check.Report
	// Dir is the folder at which relative paths start.
	Dir string
}

// Read returns a settings file's bytes. It stops just past the size limit, which Decode then reports.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, yamldoc.MaxSize+1))
}

// Decode reads the content of the file at path. Its problems are in the document's report.
func Decode(path string, content []byte, env Env) *Document {
	doc := &Document{Report: check.NewReport(path), Dir: filepath.Dir(path)}
	doc.At = yamldoc.Decode(content, &doc.Settings, doc.Report, yamldoc.Options{Env: env, Planned: planned})
	if doc.At == nil {
		return doc
	}
	doc.Listen = cmp.Or(doc.Listen, ":8080")
	doc.Admin.Listen = cmp.Or(doc.Admin.Listen, "127.0.0.1:9901")
	doc.Fleet = cmp.Or(doc.Fleet, "tidegate")
	doc.DataDir = doc.Resolve(cmp.Or(doc.DataDir, "tidegate-data"))
	if doc.AccessLog.IsPath() {
		doc.AccessLog = telemetry.LogTarget(doc.Resolve(string(doc.AccessLog)))
	}
	doc.Redis.Check(doc.At.Key("redis"))
	if admin := doc.At.Key("admin").Key("listen"); doc.At.Key("listen").Known() && doc.Listen.collides(doc.Admin.Listen) {
		admin.Errorf("the admin listener and `listen` both use %s; give them different ports", doc.Admin.Listen)
	}
	return doc
}

// Resolve returns a path from the file as the process should open it.
func (d *Document) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(d.Dir, path)
}

// CheckReloadable reports each setting that differs from the running ones and needs a restart to change.
// Applying the rest would leave the file saying one thing and the node doing another.
func (d *Document) CheckReloadable(running *Settings) {
	if d.At == nil {
		return
	}
	for field, changed := range map[*check.Field]bool{
		d.At.Key("listen"):                  d.Listen != running.Listen,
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
