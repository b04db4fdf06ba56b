package demo

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// screen prints plain lines, which read the same in a terminal and in a pipe. It keeps its first error.
type screen struct {
	out io.Writer
	err error
}

func (s *screen) printf(format string, args ...any) {
	if s.err == nil {
		_, s.err = fmt.Fprintf(s.out, format, args...)
	}
}

// The requests to try stay clear of the story's troubles and its callers' limits, so they work at any moment.
// The weights put user 2 on stable, so the first two replies differ.
const introduction = `Tidegate demo: a small shop behind the gateway. %[5]s

  gateway  http://%[1]s
  admin    http://%[2]s
  config   %[3]s (edits go live)
  console  http://%[2]s/#token=%[4]s

Try a normal reply, the candidate release, and a limit of two a minute:
  curl -i http://%[1]s/products -H 'X-User-Id: 2'
  curl -i http://%[1]s/products -H 'X-Release-Tag: v2'
  curl -s 'http://%[1]s/coupon?try=[1-3]'
Then ask why, with the X-Request-Id of a reply, or watch the refusals:
  tidegate why -c %[3]s REQUEST_ID
  tidegate tail -c %[3]s --outcome refused
Call a language model, and see the tokens and spend of each consumer:
  curl -i http://%[1]s/v1/chat/completions -H 'X-Api-Key: demo-key-of-helpdesk' \
    -H 'Content-Type: application/json' \
    -d '{"model":"tide-mini","messages":[{"role":"user","content":"Hello"}]}'
  tidegate models -c %[3]s
The admin API takes the token that was generated for this run:
  curl http://%[2]s/api/v1/status -H 'Authorization: Bearer %[4]s'

Each line counts a second of replies to the demo's own traffic. On the right is
where the catalog's users were routed: stable, or the candidate v2.
`

func (d *Demo) introduce(s *screen, token string, length time.Duration) {
	ending := "Ctrl-C ends it."
	if length > 0 {
		ending = fmt.Sprintf("It ends after %s.", length)
	}
	s.printf(introduction, d.addresses[publicAddress], d.addresses[adminAddress], d.file(), token, ending)
}

// tell prints a piece of news under the account, within 80 columns.
func (s *screen) tell(news string) {
	const width = 80
	line := "       >"
	for word := range strings.FieldsSeq(news) {
		if len(line)+1+len(word) > width {
			s.printf("%s\n", line)
			line = "        "
		}
		line += " " + word
	}
	s.printf("%s\n", line)
}
