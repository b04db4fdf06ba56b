package telemetry

import (
	"maps"
	"time"
)

const (
	// A full roll forgets what has been idle for idleLife, and looks for such once in sweepEvery.
	idleLife   = time.Hour
	sweepEvery = time.Minute
)

// roll is a bounded map for keys that callers can choose. Unlike a cache it never drops a key that is in use to make room,
// since each key is a series whose counter would start again. It is not safe for concurrent use.
type roll[K comparable, V any] struct {
	size    int
	entries map[K]*rollEntry[V]
	sweptAt time.Time
}

type rollEntry[V any] struct {
	value  V
	usedAt time.Time
}

func newRoll[K comparable, V any](size int) *roll[K, V] {
	return &roll[K, V]{size: size, entries: map[K]*rollEntry[V]{}}
}

// admits reports whether the key is there, or there is room for it.
func (r *roll[K, V]) admits(key K, now time.Time) bool {
	if r.entries[key] != nil {
		return true
	}
	if len(r.entries) >= r.size && now.Sub(r.sweptAt) >= sweepEvery {
		r.sweptAt = now
		maps.DeleteFunc(r.entries, func(_ K, e *rollEntry[V]) bool { return now.Sub(e.usedAt) >= idleLife })
	}
	return len(r.entries) < r.size
}

// use returns the value of the key or, if that is not admitted, of the overflow. The caller bounds the overflows.
func (r *roll[K, V]) use(key, overflow K, now time.Time) *V {
	if !r.admits(key, now) {
		key = overflow
	}
	if r.entries[key] == nil {
		r.entries[key] = &rollEntry[V]{}
	}
	r.entries[key].usedAt = now
	return &r.entries[key].value
}

// values returns a shallow copy.
func (r *roll[K, V]) values() map[K]V {
	values := make(map[K]V, len(r.entries))
	for key, e := range r.entries {
		values[key] = e.value
	}
	return values
}
