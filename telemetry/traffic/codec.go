package traffic

import (
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/squeeze"
	"github.com/tidegate/tidegate/telemetry/events"
)

// A slice is stored as gzip of its fields in order, each number as a varint, and each text or list after its length. The
// models are left out if there are none, and what follows them is ignored, so a release can add to it. A day's query reads
// thousands, and gob took thrice as long.

var errDamaged = errors.New("the stored traffic is damaged")

// encode returns the slice as messages of at most that size, unless one row is larger.
func (s slice) encode(maxSize int) [][]byte {
	var e encoder
	e.text(s.Node)
	e.numbers(s.Start, s.Serial, int64(len(s.Rows)))
	for _, r := range s.Rows {
		e.text(r.Route, r.Upstream, r.Release)
		e.counts(r.Counts)
		e.numbers(int64(len(r.Rules)))
		for _, rule := range r.Rules {
			e.text(rule.Gate, rule.Rule)
			e.counts(rule.Counts)
		}
	}
	if len(s.Models) > 0 {
		e.models(s.Models)
	}
	if packed := squeeze.Pack(e); len(packed) <= maxSize || len(s.Rows)+len(s.Models) < 2 {
		return [][]byte{packed}
	}
	first, second, rows, models := s, s, len(s.Rows)/2, (len(s.Models)+1)/2
	first.Rows, second.Rows, first.Models, second.Models = s.Rows[:rows], s.Rows[rows:], s.Models[:models], s.Models[models:]
	return append(first.encode(maxSize), second.encode(maxSize)...)
}

type encoder []byte

func (e *encoder) numbers(numbers ...int64) {
	for _, n := range numbers {
		*e = binary.AppendUvarint(*e, uint64(n))
	}
}

func (e *encoder) text(texts ...string) {
	for _, text := range texts {
		e.numbers(int64(len(text)))
		*e = append(*e, text...)
	}
}

func (e *encoder) counts(c counts) {
	e.numbers(c.Requests, c.Errors, int64(len(c.Refused)))
	for _, reason := range slices.Sorted(maps.Keys(c.Refused)) {
		e.text(string(reason))
		e.numbers(c.Refused[reason])
	}
	e.numbers(int64(c.FirstBin-lowestBin), int64(len(c.Latency)))
	e.numbers(c.Latency...)
}

// models lists only the bins that are in use, since most consumers make few calls.
func (e *encoder) models(rows []*events.ModelRow) {
	e.numbers(int64(len(rows)))
	for _, r := range rows {
		e.text(r.Consumer, r.Model)
		e.numbers(int64(len(r.Groups)))
		e.text(r.Groups...)
		e.numbers(r.Calls, r.Refused, r.Errors, r.Estimated, r.Unpriced, r.Input, r.Output, r.Cached, int64(math.Float64bits(r.Spend)), int64(len(r.FirstToken)))
		previous := lowestBin
		for _, bin := range slices.Sorted(maps.Keys(r.FirstToken)) {
			e.numbers(int64(bin-previous), r.FirstToken[bin])
			previous = bin
		}
	}
}

// decode reads the models only if they are wanted, since they can be most of a slice.
func decode(message []byte, withModels bool) (slice, error) {
	encoded, err := squeeze.Unpack(message)
	if err != nil {
		return slice{}, err
	}
	d := decoder{rest: encoded}
	s := slice{Node: d.text(), Start: d.number(), Serial: d.number()}
	for n := d.length(); n > 0 && d.err == nil; n-- {
		r := row{Route: d.text(), Upstream: d.text(), Release: d.text(), Counts: d.counts()}
		for n := d.length(); n > 0 && d.err == nil; n-- {
			r.Rules = append(r.Rules, ruleCounts{Gate: d.text(), Rule: d.text(), Counts: d.counts()})
		}
		s.Rows = append(s.Rows, r)
	}
	if withModels && len(d.rest) > 0 {
		for n := d.length(); n > 0 && d.err == nil; n-- {
			s.Models = append(s.Models, d.model())
		}
	}
	return s, d.err
}

// decoder gives zeros once it has failed.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail() { d.rest, d.err = nil, errDamaged }

func (d *decoder) number() int64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 || int64(n) < 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return int64(n)
}

func (d *decoder) length() int {
	if n := d.number(); n <= int64(len(d.rest)) {
		return int(n)
	}
	d.fail()
	return 0
}

func (d *decoder) text() (text string) {
	n := d.length()
	text, d.rest = string(d.rest[:n]), d.rest[n:]
	return text
}

func (d *decoder) counts() counts {
	c := counts{Requests: d.number(), Errors: d.number()}
	for n := d.length(); n > 0 && d.err == nil; n-- {
		if c.Refused == nil {
			c.Refused = map[record.Reason]int64{}
		}
		reason := record.Reason(d.text())
		c.Refused[reason] = d.number()
	}
	above, bins := d.number(), d.length()
	if above > int64(highestBin-lowestBin+1-bins) {
		d.fail()
	} else if bins > 0 {
		c.FirstBin, c.Latency = lowestBin+int(above), make([]int64, bins)
		for i := range c.Latency {
			c.Latency[i] = d.number()
		}
	}
	return c
}

func (d *decoder) model() *events.ModelRow {
	r := &events.ModelRow{Consumer: d.text(), Model: d.text()}
	for n := d.length(); n > 0 && d.err == nil; n-- {
		r.Groups = append(r.Groups, d.text())
	}
	r.ModelCounts = events.ModelCounts{
		Calls: d.number(), Refused: d.number(), Errors: d.number(), Estimated: d.number(), Unpriced: d.number(),
		Input: d.number(), Output: d.number(), Cached: d.number(), Spend: math.Float64frombits(uint64(d.number())),
	}
	if math.IsNaN(r.Spend) || math.IsInf(r.Spend, 0) {
		d.fail()
	}
	for n, bin := d.length(), lowestBin; n > 0 && d.err == nil; n-- {
		if r.FirstToken == nil {
			r.FirstToken = make(map[int]int64, min(n, highestBin-lowestBin))
		}
		bin += int(d.number())
		r.FirstToken[bin] = d.number()
	}
	return r
}
