package admin

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidegate/tidegate/gateway/control"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/journal"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

const (
	// YAML is the type of a document.
	YAML          = "application/yaml"
	uploadTimeout = time.Minute
)

// RevisionHeaders say which revision a reply is from.
type RevisionHeaders struct {
	ETag     string `header:"ETag" doc:"Send it as If-Match to write"`
	Revision uint64 `header:"X-Tidegate-Revision"`
	Stale    string `header:"X-Tidegate-Stale" doc:"Set if NATS could not be asked, so that this is the last revision known"`
}

type document struct {
	RevisionHeaders
	ContentType string `header:"Content-Type"`
	Body        []byte
}

type written struct {
	ETag string `header:"ETag"`
	Body control.Outcome
}

// WriteParams is what every write takes.
type WriteParams struct {
	IfMatch string `header:"If-Match" doc:"The ETag of the settings that were edited, or * for whichever are latest. A dry run and a rollback can do without"`
	DryRun  bool   `query:"dry_run" doc:"Return the mistakes, or the diff and the resets, and change nothing"`
	Force   bool   `query:"force" doc:"Overwrite a settings file that holds an edit which was refused"`
	Note    string `query:"note" maxLength:"500" doc:"Kept in the history"`
}

func (p WriteParams) write(ctx context.Context) control.Write {
	return control.Write{Author: sessionOf(ctx).Name, Note: p.Note, IfMatch: p.IfMatch, DryRun: p.DryRun, Force: p.Force}
}

// conditionally makes a write that must say what it was based on.
func (p WriteParams) conditionally(ctx context.Context, write func(control.Write) (control.Outcome, error)) (*written, error) {
	if strings.TrimSpace(p.IfMatch) == "" && !p.DryRun {
		return nil, newProblem(http.StatusPreconditionRequired, "", "A write needs If-Match, with the ETag of GET "+Root+"/config.")
	}
	return wrote(write(p.write(ctx)))
}

func wrote(outcome control.Outcome, err error) (*written, error) {
	return &written{ETag: outcome.ETag, Body: outcome}, asProblem(err)
}

func givesYAML(op huma.Operation) huma.Operation {
	op.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{YAML: {Schema: &huma.Schema{Type: huma.TypeString}}}}}
	return op
}

func takesYAML(op huma.Operation) huma.Operation {
	op.MaxBodyBytes, op.BodyReadTimeout = yamldoc.MaxSize, uploadTimeout
	return op
}

func (s *site) latest(ctx context.Context) (journal.Version, RevisionHeaders, error) {
	latest, current, err := s.Keeper.Latest(ctx)
	headers := RevisionHeaders{ETag: control.ETag(latest.Entry), Revision: latest.Number}
	if !current {
		headers.Stale = "true"
	}
	return latest, headers, err
}

func (s *site) registerConfig() {
	huma.Register(s.api, givesYAML(operation("get-config", "GET /config", auth.Viewer, "The settings, with secrets masked")),
		func(ctx context.Context, _ *struct{}) (*document, error) {
			latest, headers, err := s.latest(ctx)
			return &document{headers, YAML, latest.Body}, asProblem(err)
		})

	huma.Register(s.api, operation("head-config", "HEAD /config", auth.Viewer, "The ETag of the settings, without the document"),
		func(ctx context.Context, _ *struct{}) (*RevisionHeaders, error) {
			_, headers, err := s.latest(ctx)
			return &headers, asProblem(err)
		})

	huma.Register(s.api, takesYAML(operation("put-config", "PUT /config", auth.Admin, "Replace the settings")),
		func(ctx context.Context, in *struct {
			WriteParams
			RawBody []byte `contentType:"application/yaml"`
		}) (*written, error) {
			return in.conditionally(ctx, func(w control.Write) (control.Outcome, error) { return s.Keeper.Replace(ctx, w, in.RawBody) })
		})

	for _, section := range config.Sections {
		s.registerSection(section)
	}
}

// EntryParams names an entry of a section.
type EntryParams struct {
	Name string `path:"name"`
}

// Resolve implements huma.Resolver.
func (p *EntryParams) Resolve(huma.Context) []error {
	if err := check.Name(p.Name); err != nil {
		return []error{err}
	}
	return nil
}

type names struct {
	RevisionHeaders
	Body []string
}

func (s *site) registerSection(section string) {
	one, path := strings.TrimSuffix(section, "s"), " /config/"+section
	huma.Register(s.api, operation("list-"+section, "GET"+path, auth.Viewer, "The names of the "+section+", in the order of the document"),
		func(ctx context.Context, _ *struct{}) (*names, error) {
			latest, headers, err := s.latest(ctx)
			return &names{headers, config.Names(latest.Body, section)}, asProblem(err)
		})

	path += "/{name}"
	huma.Register(s.api, givesYAML(operation("get-"+one, "GET"+path, auth.Viewer, "One "+one+", with the ETag of the whole settings")),
		func(ctx context.Context, in *struct{ EntryParams }) (*document, error) {
			latest, headers, err := s.latest(ctx)
			if err != nil {
				return nil, asProblem(err)
			}
			value, err := config.Entry(latest.Body, section, in.Name)
			return &document{headers, YAML, []byte(value)}, asProblem(err)
		})

	huma.Register(s.api, takesYAML(operation("put-"+one, "PUT"+path, auth.Admin, "Add or replace one "+one)),
		func(ctx context.Context, in *struct {
			EntryParams
			WriteParams
			RawBody []byte `contentType:"application/yaml"`
		}) (*written, error) {
			value := string(yamldoc.Plain(in.RawBody))
			if strings.TrimSpace(value) == "" {
				return nil, invalid(errors.New("the body is empty; send the " + one + " as YAML or JSON"))
			}
			return in.conditionally(ctx, func(w control.Write) (control.Outcome, error) {
				return s.Keeper.SetEntry(ctx, w, section, in.Name, value, true)
			})
		})

	huma.Register(s.api, operation("delete-"+one, "DELETE"+path, auth.Admin, "Remove one "+one),
		func(ctx context.Context, in *struct {
			EntryParams
			WriteParams
		}) (*written, error) {
			return in.conditionally(ctx, func(w control.Write) (control.Outcome, error) {
				return s.Keeper.SetEntry(ctx, w, section, in.Name, "", false)
			})
		})
}
