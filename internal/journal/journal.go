// Package journal keeps numbered versions of a document, each with who wrote it and when. A node's own are kept in
// a [Dir], and a fleet's in a [Stream].
package journal

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/squeeze"
)

// maxEntries bounds a journal, besides its cap in bytes. The oldest go first.
const maxEntries = 10_000

var (
	// ErrConflict means that another version was written first.
	ErrConflict = errors.New("another change came first")
	// ErrNotKept means that a version never existed, or has made room for later ones.
	ErrNotKept = errors.New("is not in the history")
)

// Retrying makes a write again for as long as it loses races, within a bound. The pause between tries is random and
// grows, so that rivals do not meet again.
func Retrying(write func() error) error {
	const maxTries, pause = 20, 20 * time.Millisecond
	for try := 1; ; try++ {
		if err := write(); !errors.Is(err, ErrConflict) || try == maxTries {
			return err
		}
		time.Sleep(mathrand.N(pause * time.Duration(try)))
	}
}

// Entry describes one version. The zero value comes before the first.
type Entry struct {
	Number uint64 `json:"number"`
	// ID tells apart versions that have one number, as they do after a store has been lost. Origin is the ID of
	// the first version of this line.
	ID     string `json:"id"`
	Origin string `json:"origin"`
	Act
	// Seed marks a first version that a node wrote by itself, because it found the Stream empty.
	Seed bool `json:"seed,omitempty"`
	// Servers is the NATS that a Replica had the version from.
	Servers string `json:"servers,omitempty"`
	// Parts is the sequences of the messages that hold the body, in a Stream.
	Parts []uint64 `json:"parts,omitempty"`
	// sequence is that of the entry's own message.
	sequence uint64
}

// Act is who did what.
type Act struct {
	Time    time.Time `json:"time"`
	Author  string    `json:"author" doc:"The name of the token, or file for an edit to the settings file"`
	Node    string    `json:"node" doc:"The node that took it"`
	Summary string    `json:"summary"`
	Note    string    `json:"note,omitempty" doc:"The author's own words"`
}

// Version is an entry with its document.
type Version struct {
	Entry
	Body []byte
}

// Next returns the version that follows the entry.
func (e Entry) Next(act Act, body []byte) Version {
	id := strings.ToLower(rand.Text()[:10])
	return Version{Entry: Entry{Number: e.Number + 1, ID: id, Origin: cmp.Or(e.Origin, id), Act: act}, Body: body}
}

// Reader is a journal's past.
type Reader interface {
	// Entries returns all that are kept, oldest first.
	Entries(ctx context.Context) ([]Entry, error)
	// Body returns the document of one of them.
	Body(ctx context.Context, entry Entry) ([]byte, error)
}

// file returns a version as it is kept on disk: gzip of a line of JSON and the document.
func (v Version) file() []byte {
	v.Parts = nil
	line, _ := json.Marshal(v.Entry) // strings, numbers and a time always encode
	return squeeze.Pack(line, []byte("\n"), v.Body)
}

func readFile(path string) (v Version, err error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return v, err
	}
	content, err := squeeze.Unpack(packed)
	line, body, _ := bytes.Cut(content, []byte("\n"))
	if err = cmp.Or(err, json.Unmarshal(line, &v.Entry)); err != nil {
		return Version{}, fmt.Errorf("%s is damaged: %w", path, err)
	}
	v.Body = body
	return v, nil
}
