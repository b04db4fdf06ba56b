package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/gob"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// Counters, reservations, timed orders and traffic all expire, and a binary's clock cannot be set. So this file moves the
// times in a copy of a fixture, and nothing else. It has its own knowledge of format 1, and must not follow a change to the
// gateway's.

// redating moves times on by so much.
type redating time.Duration

var (
	instant      = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)`)
	microseconds = regexp.MustCompile(`(?:^|": ?)\d{16}\b`)
	orderEnd     = regexp.MustCompile(`"until":"[^"]+"`)
)

// text moves the times in a reservation, or in a value of Redis.
func (r redating) text(text string) string {
	text = instant.ReplaceAllStringFunc(text, func(found string) string {
		at, _ := time.Parse(time.RFC3339, found)
		return at.Add(time.Duration(r)).Format(time.RFC3339Nano)
	})
	return microseconds.ReplaceAllStringFunc(text, func(found string) string {
		digits := strings.TrimLeft(found, `": `)
		at, _ := strconv.ParseInt(digits, 10, 64)
		return strings.TrimSuffix(found, digits) + strconv.FormatInt(at+time.Duration(r).Microseconds(), 10)
	})
}

func (r redating) dataDir(t *testing.T, folder string) {
	t.Helper()
	for name, edit := range map[string]func([]byte) []byte{
		"counters":          func(content []byte) []byte { return r.counters(t, content) },
		"owed":              func(content []byte) []byte { return r.counters(t, content) },
		"reservations.json": func(content []byte) []byte { return []byte(r.text(string(content))) },
		"last-known/tidegate_actions.gz": func(content []byte) []byte {
			return gzipped([]byte(orderEnd.ReplaceAllStringFunc(string(unzipped(t, content)), r.text)))
		},
	} {
		if content, err := os.ReadFile(filepath.Join(folder, name)); err == nil {
			writeInto(t, folder, name, edit(content))
		}
	}
}

// counters takes frames, each a length, a CRC-32 and a gob.
func (r redating) counters(t *testing.T, content []byte) (moved []byte) {
	for by := time.Duration(r).Microseconds(); len(content) > 0; {
		var batch struct {
			Policies []struct {
				Rule, Variant, Per, Zone string
				Kind                     uint8
				Capacity, Period         int64
				Count, Scale             float64
			}
			Counters []struct {
				Key    []byte
				Policy int
				Used   float64
				At     int64
				Slots  []int64
			}
		}
		end := 8 + binary.BigEndian.Uint32(content)
		expect(t, "a frame's checksum", crc32.ChecksumIEEE(content[8:end]), binary.BigEndian.Uint32(content[4:]))
		must(t, gob.NewDecoder(bytes.NewReader(content[8:end])).Decode(&batch))
		for i := range batch.Counters {
			c := &batch.Counters[i]
			c.At += by
			for slot := 0; slot < len(c.Slots); slot += 2 {
				c.Slots[slot] += by
			}
		}
		var body bytes.Buffer
		must(t, gob.NewEncoder(&body).Encode(batch))
		moved = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(moved, uint32(body.Len())), crc32.ChecksumIEEE(body.Bytes()))
		moved, content = append(moved, body.Bytes()...), content[end:]
	}
	return moved
}

func (r redating) loadRedis(redis *harness.Redis, keys map[string]map[string]string) {
	for name, fields := range keys {
		for field, value := range fields {
			if key, sorted := strings.CutPrefix(name, "zset "); sorted {
				due, _ := strconv.ParseInt(value, 10, 64)
				redis.Do("ZADD", key, due+time.Duration(r).Milliseconds(), field)
			} else {
				redis.Do("HSET", strings.TrimPrefix(name, "hash "), field, r.text(value))
			}
		}
	}
}

// traffic stores each message again. One is gzip of a node's id after its length, a time in seconds, and the figures.
func (r redating) traffic(t *testing.T, bus *harness.NATS) {
	t.Helper()
	js := bus.JetStream()
	for _, name := range []string{"tidegate_traffic_seconds", "tidegate_traffic_minutes"} {
		stream, err := js.Stream(t.Context(), name)
		must(t, err)
		state := stream.CachedInfo().State
		for sequence := state.FirstSeq; sequence <= state.LastSeq; sequence++ {
			message, err := stream.GetMsg(t.Context(), sequence)
			must(t, err)
			body := unzipped(t, message.Data)
			node := 1 + int(body[0])
			start, size := binary.Uvarint(body[node:])
			moved := binary.AppendUvarint(bytes.Clone(body[:node]), uint64(int64(start)+int64(time.Duration(r).Truncate(time.Minute).Seconds())))
			_, err = js.Publish(t.Context(), message.Subject, gzipped(append(moved, body[node+size:]...)))
			must(t, err)
			must(t, stream.DeleteMsg(t.Context(), sequence))
		}
	}
}

func unzipped(t *testing.T, packed []byte) []byte {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	content, err := io.ReadAll(reader)
	must(t, err)
	return content
}

func gzipped(content []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(content) // a buffer takes everything
	_ = writer.Close()
	return packed.Bytes()
}
