package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/test/harness"
)

// revise makes one try at a write to an entry of the settings, and keeps its outcome.
func (r *run) revise(m *member, method, entry, body string, written *harness.Written) error {
	if written == nil {
		written = new(harness.Written)
	}
	note, o := fmt.Sprint("write-", r.ledger.next()), outcome{at: r.now()}
	err := m.call(method, "/config"+entry+"?note="+note, body, written)
	if refused, answered := errors.AsType[refusal](err); answered {
		o.refused = refused.Header.Get("X-Tidegate-Reason") != "uncertain"
	} else if err == nil && written.Changed {
		o.number = written.Revision
	}
	r.ledger.with(func() { r.ledger.revisions[note] = o })
	return err
}

// refuses returns an error unless a write gets that status.
func (r *run) refuses(m *member, status int) error {
	err := r.revise(m, http.MethodPut, "/routes/probe", markRoute("probe", r.ledger.next()), nil)
	return unless(hasStatus(err, status), "a write got %v", err)
}

func markRoute(name string, mark int) string {
	return fmt.Sprintf("{ match: { prefix: /%s }, reply: { body: mark-%d } }", name, mark)
}

var replacedMark = regexp.MustCompile(`(?m)^-.*body: mark-(\d+)`)

// keepRevising raises the number in a route of the member's own. Each diff shows the number that the fleet had, so a
// revision that another was written over is seen at once, even if the history has both.
func (r *run) keepRevising(ctx context.Context, m *member) {
	for name := "mark-" + m.name; pause(ctx, r.hold/12); {
		err := r.insist("revision on "+m.name, func() error {
			var written harness.Written
			mark, had := r.ledger.next(), 0
			if err := r.revise(m, http.MethodPut, "/routes/"+name, markRoute(name, mark), &written); err != nil {
				return err
			}
			if match := replacedMark.FindStringSubmatch(written.Diff); match != nil {
				had, _ = strconv.Atoi(match[1])
			}
			r.ledger.with(func() {
				r.writes.expect(had >= r.ledger.marks[m.name], "revision %d found mark %d of node %s, though %d had been acknowledged", written.Revision, had, m.name, r.ledger.marks[m.name])
				r.ledger.marks[m.name] = mark
			})
			return nil
		})
		r.writes.expect(err == nil || r.t.Context().Err() != nil, "node %s took no revision for %s: %v", m.name, patience, err)
	}
}

// checkMarks has every node serve what each last acknowledged.
func (r *run) checkMarks() {
	err := persist(r.t.Context(), func() error {
		return r.onEach(func(m *member) (err error) {
			for writer, mark := range r.ledger.marks {
				body := strings.TrimSpace(m.life.Load().Get("/mark-" + writer).Body)
				err = errors.Join(err, unless(body == fmt.Sprint("mark-", mark), "it serves %q, and node %s acknowledged mark %d", body, writer, mark))
			}
			return err
		})
	})
	r.writes.expect(err == nil, "%s: %v", r.during(r.now()), err)
}
