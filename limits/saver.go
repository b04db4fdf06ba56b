package limits

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidegate/tidegate/internal/selector"
)

// rewriteSlack is how many outdated counters a file may hold, beyond as many as are live.
const rewriteSlack = 50_000

// Saver keeps a table's lasting counters in a file. It appends those that have changed, and writes the file anew once
// most of it is outdated. The file is frames, each a length, a CRC-32 and the gob of a savedBatch. It has one user.
type Saver struct {
	table *Table
	path  string
	// held is how many counters the file has, and live how many it had when it was last written whole.
	held, live int
	// broken is set while the file's end may be torn, so that appending to it would be lost.
	broken bool
}

// The names and types of these fields are the stored format.
type (
	savedBatch struct {
		Policies []savedPolicy
		Counters []savedCounter
	}
	savedPolicy struct {
		Rule, Variant, Per, Zone string
		Kind                     uint8
		Capacity, Period         int64
		Count, Scale             float64
	}
	savedCounter struct {
		Key []byte
		// Policy counts from 1. A counter without one has been removed.
		Policy int
		Used   float64
		At     int64
		// Slots is a time and a count for each.
		Slots []int64
	}
)

// OpenSaver fills an empty table from the file, if there is one. What follows a damaged frame is lost, which after a
// crash is the last save.
func OpenSaver(table *Table, path string) (*Saver, error) {
	s := &Saver{table: table, path: path}
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		s.broken = !errors.Is(s.restore(bufio.NewReader(file)), io.EOF)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	table.Sweep()
	table.visit(func(sh *shard) { sh.unsaved = map[selector.Key]bool{} })
	s.live = table.Len()
	return s, nil
}

var errDamaged = errors.New("a frame is damaged")

// restore returns io.EOF at the end of a whole file.
func (s *Saver) restore(file io.Reader) error {
	for {
		var head struct{ Length, Sum uint32 }
		if err := binary.Read(file, binary.BigEndian, &head); err != nil {
			return err
		}
		var batch savedBatch
		body, err := io.ReadAll(io.LimitReader(file, int64(head.Length)))
		if err != nil || crc32.ChecksumIEEE(body) != head.Sum || gob.NewDecoder(bytes.NewReader(body)).Decode(&batch) != nil {
			return errDamaged
		}
		policies := []*Policy{nil}
		for _, p := range batch.Policies {
			policy := &Policy{Rule: p.Rule, Variant: p.Variant, Kind: Kind(p.Kind), Capacity: p.Capacity, Count: p.Count, Period: p.Period, Scale: p.Scale}
			if policies = append(policies, policy); policy.Kind == Quota {
				policy.Calendar = NewCalendar(Per(p.Per), Zone(p.Zone))
			}
		}
		for _, saved := range batch.Counters {
			key, c := selector.Key(saved.Key), counter{used: saved.Used, at: saved.At}
			for pair := range slices.Chunk(saved.Slots, 2) {
				c.slots = append(c.slots, slot{at: pair[0], count: pair[1]})
			}
			sh := s.table.shardOf(key)
			sh.store(sh.find(key), key, policies[saved.Policy], c)
		}
		s.held += len(batch.Counters)
	}
}

// Save writes what has changed, and waits for the disk. After a failure, the next call writes everything.
func (s *Saver) Save() (err error) {
	if s.broken || s.held > 2*s.live+rewriteSlack {
		err = s.rewrite()
	} else if s.table.hasUnsaved() {
		var count int
		count, err = s.write(s.path, false)
		s.held += count
	}
	if s.broken = err != nil; s.broken {
		return fmt.Errorf("counters are not being saved: %w", err)
	}
	return nil
}

// rewrite leaves the old file in place until the new one is whole.
func (s *Saver) rewrite() error {
	next := s.path + ".next"
	_ = os.Remove(next) // a crash may have left it
	count, err := s.write(next, true)
	if err == nil {
		err = os.Rename(next, s.path)
	}
	if err != nil {
		_ = os.Remove(next)
		return err
	}
	if folder, err := os.Open(filepath.Dir(s.path)); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
	s.held, s.live = count, count
	return nil
}

// write appends a frame for each shard as it goes, since all of them would take as much memory as the table.
func (s *Saver) write(path string, whole bool) (count int, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	for i := 0; i < shardCount && err == nil; i++ {
		if batch := s.table.shards[i].collect(whole); len(batch.Counters) > 0 {
			_, err = file.Write(frameOf(batch))
			count += len(batch.Counters)
		}
	}
	return count, errors.Join(err, file.Sync(), file.Close())
}

func (t *Table) hasUnsaved() (found bool) {
	t.visit(func(s *shard) { found = found || len(s.unsaved) > 0 })
	return found
}

func (s *shard) collect(whole bool) (batch savedBatch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	numbers := map[*Policy]int{}
	add := func(key selector.Key, e *entry) {
		saved := savedCounter{Key: key[:]}
		if p := e.policy; p != nil && p.Lasting() {
			if numbers[p] == 0 {
				batch.Policies = append(batch.Policies, p.saved())
				numbers[p] = len(batch.Policies)
			}
			c := s.load(e)
			saved.Policy, saved.Used, saved.At = numbers[p], c.used, c.at
			for _, slot := range c.slots {
				saved.Slots = append(saved.Slots, slot.at, slot.count)
			}
		}
		batch.Counters = append(batch.Counters, saved)
	}
	for i := 0; whole && i < len(s.entries); i++ {
		if e := &s.entries[i]; e.policy != nil && e.policy.Lasting() {
			add(e.key, e)
		}
	}
	for key := range s.unsaved {
		if !whole {
			add(key, &s.entries[s.find(key)])
		}
	}
	if len(s.unsaved) > 0 {
		s.unsaved = map[selector.Key]bool{}
	}
	return batch
}

func (p *Policy) saved() savedPolicy {
	saved := savedPolicy{Rule: p.Rule, Variant: p.Variant, Kind: uint8(p.Kind), Capacity: p.Capacity, Period: p.Period, Count: p.Count, Scale: p.Scale}
	if p.Kind == Quota {
		saved.Per, saved.Zone = string(p.Calendar.Per), string(p.Calendar.Zone)
	}
	return saved
}

func frameOf(batch savedBatch) []byte {
	var body bytes.Buffer
	_ = gob.NewEncoder(&body).Encode(batch) // the types are fixed, and a buffer takes everything
	head := binary.BigEndian.AppendUint32(nil, uint32(body.Len()))
	return append(binary.BigEndian.AppendUint32(head, crc32.ChecksumIEEE(body.Bytes())), body.Bytes()...)
}
