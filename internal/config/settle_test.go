package config

import (
	"io/fs"
	"os"
	"slices"
	"testing"
	"time"
)

// settling drives a settler by a clock of its own, one poll at a time.
type settling struct {
	settler
	now       time.Time
	file      version
	watching  bool
	written   bool
	delivered []string
}

func newSettling(t *testing.T) *settling {
	s := &settling{now: time.Unix(1_000_000, 0), watching: true}
	s.file = version{content: []byte("first"), info: newIdentity(t)}
	s.settler = settler{delivered: s.file, pending: s.file}
	return s
}

// newIdentity returns the identity of a file that is like no other.
func newIdentity(t *testing.T) os.FileInfo {
	info, err := os.Stat(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return info
}

func (s *settling) write(content string) { s.file.content, s.written = []byte(content), s.watching }

func (s *settling) replace(t *testing.T, content string) {
	s.file = version{content: []byte(content), info: newIdentity(t)}
}

func (s *settling) remove() { s.file = version{err: fs.ErrNotExist} }

func (s *settling) pass(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); s.written = false {
		s.now = s.now.Add(pollEvery)
		switch settled, ok := s.observe(s.file, s.written, s.watching, s.now); {
		case ok && settled.err != nil:
			s.delivered = append(s.delivered, settled.err.Error())
		case ok:
			s.delivered = append(s.delivered, string(settled.content))
		}
	}
}

func (s *settling) expect(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(s.delivered, want) {
		t.Fatalf("delivered %q, want %q", s.delivered, want)
	}
}

// expectOnceSettled holds the file's latest change to the rule: nothing for 500 ms, then that one delivery.
func (s *settling) expectOnceSettled(t *testing.T, want string) {
	t.Helper()
	s.pass(500 * time.Millisecond)
	s.expect(t)
	s.pass(pollEvery)
	s.expect(t, want)
	s.pass(time.Minute)
	s.expect(t, want)
}

func TestWriteInPlaceAppliesOnceUnchangedFor500ms(t *testing.T) {
	s := newSettling(t)
	s.write("second")
	s.expectOnceSettled(t, "second")
}

func TestEachWriteStartsTheWaitAgain(t *testing.T) {
	for _, watching := range []bool{true, false} {
		s := newSettling(t)
		s.watching = watching
		for _, part := range []string{"", "s", "sec"} {
			s.write(part)
			s.pass(450 * time.Millisecond)
		}
		s.write("second")
		s.expectOnceSettled(t, "second")
	}
}

func TestRenameAppliesWithoutTheWait(t *testing.T) {
	s := newSettling(t)
	s.replace(t, "second")
	s.pass(2 * pollEvery)
	s.expect(t, "second")
}

func TestRenamesInQuickSuccessionAllApply(t *testing.T) {
	s := newSettling(t)
	for _, content := range []string{"second", "third", "fourth"} {
		s.replace(t, content)
		s.pass(pollEvery)
	}
	s.pass(pollEvery)
	s.expect(t, "second", "third", "fourth")
}

func TestRenameWaitsWhereWritesWouldGoUnnoticed(t *testing.T) {
	s := newSettling(t)
	s.watching = false
	s.replace(t, "second")
	s.expectOnceSettled(t, "second")
}

func TestFileCreatedAnewAndWrittenSlowlyIsNotTakenForARename(t *testing.T) {
	for name, begin := range map[string]func(*testing.T, *settling){
		"seen missing": func(t *testing.T, s *settling) {
			s.remove()
			s.pass(pollEvery)
			s.replace(t, "half")
		},
		"seen empty": func(t *testing.T, s *settling) { s.replace(t, "") },
		"seen with its first write": func(t *testing.T, s *settling) {
			s.replace(t, "")
			s.write("half")
		},
		"seen before the event of its first write": func(t *testing.T, s *settling) {
			s.replace(t, "half")
			s.pass(pollEvery)
			s.written = true
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSettling(t)
			begin(t, s)
			s.pass(400 * time.Millisecond)
			s.write("half and the rest")
			s.expectOnceSettled(t, "half and the rest")
		})
	}
}

func TestMissingFileIsReportedOnceAndItsReturnIsDelivered(t *testing.T) {
	s := newSettling(t)
	s.remove()
	s.expectOnceSettled(t, fs.ErrNotExist.Error())
	s.replace(t, "first")
	s.pass(time.Second)
	s.expect(t, fs.ErrNotExist.Error(), "first")
}

func TestSavingTheSameContentDeliversNothing(t *testing.T) {
	s := newSettling(t)
	s.write("")
	s.pass(100 * time.Millisecond)
	s.write("first")
	s.pass(time.Second)
	s.replace(t, "first")
	s.pass(time.Second)
	s.expect(t)
}
