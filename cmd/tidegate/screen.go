package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"
)

// screen is a command's output. Text reaches it from callers, files and other operators, so all of it is made inert.
type screen struct {
	out, notes io.Writer
	asJSON     bool
	terminal   bool
	// err is the first write that failed.
	err error
}

func newScreen(out, notes io.Writer, asJSON bool) *screen {
	return &screen{out: out, notes: notes, asJSON: asJSON, terminal: isTerminal(out)}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// inert spells out each character that a terminal would act on or not show, but for those in kept.
func inert(text, kept string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || strings.ContainsRune(kept, r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

func (s *screen) write(text string) {
	if s.err == nil {
		_, s.err = io.WriteString(s.out, text)
	}
}

// line prints one line, whatever breaks its values have.
func (s *screen) line(format string, values ...any) {
	s.write(inert(fmt.Sprintf(format, values...), "") + "\n")
}

// block prints text of several lines, each indented.
func (s *screen) block(indent, text string) {
	for line := range strings.Lines(text) {
		s.write(indent + inert(strings.TrimRight(line, "\r\n"), "\t") + "\n")
	}
}

// note prints what is not part of the result.
func (s *screen) note(format string, values ...any) {
	fmt.Fprintln(s.notes, inert(fmt.Sprintf(format, values...), ""))
}

// table prints rows in columns. An empty cell is shown as a dash, so that each row has all its words.
func (s *screen) table(rows [][]string) {
	var aligned bytes.Buffer
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = inert(cell, ""); i < len(row)-1 {
				row[i] = cmp.Or(row[i], "-")
			}
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a buffer takes everything
	for line := range strings.Lines(aligned.String()) {
		s.write(strings.TrimRight(line, " \n") + "\n")
	}
}

func (s *screen) diff(unified string) {
	colours := map[byte]string{'+': "\x1b[32m", '-': "\x1b[31m", '@': "\x1b[36m"}
	for line := range strings.Lines(unified) {
		if colour := colours[line[0]]; colour != "" && s.terminal && os.Getenv("NO_COLOR") == "" {
			s.write(colour + inert(strings.TrimRight(line, "\r\n"), "\t") + "\x1b[0m\n")
		} else {
			s.block("", line)
		}
	}
}

// json prints a value on one line. JSON lets some control characters stand as they are, and a terminal acts on them.
func (s *screen) json(value any) {
	var encoded, safe strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	s.err = cmp.Or(s.err, encoder.Encode(value))
	for _, r := range encoded.String() {
		if unicode.IsGraphic(r) || r == '\n' {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	s.write(safe.String())
}

// show prints a reply as JSON or for people.
func show[T any](s *screen, reply T, err error, forPeople func(*screen, T)) error {
	switch {
	case err != nil:
	case s.asJSON:
		s.json(reply)
	default:
		forPeople(s, reply)
	}
	return err
}

func localTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// roughly keeps about three digits of a duration.
func roughly(d time.Duration) string {
	for _, unit := range []time.Duration{time.Hour, time.Minute, time.Second, 100 * time.Millisecond, time.Millisecond, 100 * time.Microsecond, 10 * time.Microsecond} {
		if d >= 60*unit {
			d = d.Round(unit)
			break
		}
	}
	text := d.Round(time.Microsecond).String()
	if d >= time.Minute && d%time.Minute == 0 {
		if text = strings.TrimSuffix(text, "0s"); d%time.Hour == 0 {
			text = strings.TrimSuffix(text, "0m")
		}
	}
	return text
}
