package limits

import "time"

// Verb is what an Op does. The values are those of the Redis script.
type Verb uint8

// The verbs.
const (
	// Look changes nothing. Its result says how long Count would have to wait.
	Look Verb = iota
	// Take charges Count if there is room for it within Within, and then as much more as there is, up to Most.
	Take
	// Give takes back Count of what was charged with Stamp.
	Give
	// Force charges Count whether or not there is room.
	Force
	// Credit takes Count off what has been used. Only a quota can go below nothing.
	Credit
	// Clear forgets what has been used.
	Clear
)

// Op is one step on one counter. It means the same in a Table and in Redis.
type Op struct {
	Verb        Verb
	Count, Most int64
	// Within and Stamp are in microseconds.
	Within, Stamp int64
}

// Correction returns the Op that adds to what was charged with a stamp, or takes some of it back.
func Correction(by, stamp int64) Op {
	if by > 0 {
		return Op{Verb: Force, Count: by}
	}
	return Op{Verb: Give, Count: -by, Stamp: stamp}
}

// Portion is part of what a Take was given.
type Portion struct {
	Count int64
	// Stamp is needed to give it back.
	Stamp int64
	// After is how long from now it may be spent. It is an offset, so that no two clocks need agree.
	After time.Duration
}

// Standing is the state of a counter after an Op.
type Standing struct {
	// Limit is the capacity, which is lower while warming up.
	Limit, Used int64
	// Wait is how long until there is room for the Op's Count.
	Wait time.Duration
	// Frees is how long until any of what is used comes free, and Empties until all has.
	Frees, Empties time.Duration
}

// Result is the answer to an Op.
type Result struct {
	Standing
	// Portions is empty unless a Take or a Force succeeded. They are in order of time.
	Portions []Portion
}
