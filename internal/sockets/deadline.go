package sockets

import "time"

// Deadline is the one in force on a connection. Keeping it spares a busy connection a new timer for each request.
type Deadline struct{ At time.Time }

// Moves reports whether the deadline had to change, so as to fall from at to slack later. A zero at is none.
func (d *Deadline) Moves(at time.Time, slack time.Duration) bool {
	if late := d.At.Sub(at); late >= 0 && late <= slack {
		return false
	}
	if d.At = at; !at.IsZero() {
		d.At = at.Add(slack)
	}
	return true
}
