package attribution

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// quietFor is how long a comparison without requests still takes conversions.
	quietFor = 7 * day
	// quietWhenFull takes its place while new users are being turned away.
	quietWhenFull = time.Hour
	// figuresKept is how long the figures outlast the users.
	figuresKept = 366 * day
	// maxComparisons is for each upstream. A release with eight experiments has 17 at once.
	maxComparisons = 64
	sweepEvery     = time.Minute
)

// sweep closes and removes what is due.
func (l *ledger) sweep(retention time.Duration) {
	if l.Now-l.SweptAt < sweepEvery.Milliseconds() {
		return
	}
	l.SweptAt = l.Now
	l.release()
	maps.DeleteFunc(l.Writers, func(_ string, w writer) bool { return l.Now-w.At > quietFor.Milliseconds() })
	quiet := l.quiet()
	for upstream, b := range l.Books {
		for _, c := range b.Comparisons {
			if c.due(l.Now, retention, quiet) {
				l.close(c)
			}
		}
		b.Comparisons = slices.DeleteFunc(b.Comparisons, func(c *comparison) bool { return !c.open() && l.Now-c.Closed > figuresKept.Milliseconds() })
		if len(b.Comparisons) == 0 && l.Now-b.Touched > quietFor.Milliseconds() {
			delete(l.Books, upstream)
		}
	}
}

func (l *ledger) quiet() time.Duration {
	if l.FullSince != 0 {
		return quietWhenFull
	}
	return quietFor
}

func (c *comparison) due(now int64, retention, quiet time.Duration) bool {
	return c.open() && (now-c.Opened >= retention.Milliseconds() || now-max(c.Last, c.Opened) >= quiet.Milliseconds())
}

// overdue reports whether users would be forgotten, if only an event came to tell the ledger the time.
func (l *ledger) overdue(now time.Time, retention time.Duration) bool {
	for _, b := range l.Books {
		if slices.ContainsFunc(b.Comparisons, func(c *comparison) bool { return c.due(now.UnixMilli(), retention, l.quiet()) }) {
			return true
		}
	}
	return len(l.Held) > 0 && now.UnixMilli()-l.Held[0].Stored > holdFor.Milliseconds()
}

func (l *ledger) close(c *comparison) {
	l.Closings++
	if l.Entries -= c.close(l.Now); l.Entries < l.bounds.Entries {
		l.FullSince = 0
	}
}

// makeRoomIn removes the comparison that has been quiet for longest, if there are too many for one more.
func (l *ledger) makeRoomIn(b *book) {
	if len(b.Comparisons) < maxComparisons {
		return
	}
	quietest := slices.MinFunc(b.Comparisons, func(a, b *comparison) int { return cmp.Compare(a.Last, b.Last) })
	if quietest.open() {
		l.close(quietest)
	}
	b.Comparisons = slices.DeleteFunc(b.Comparisons, func(c *comparison) bool { return c == quietest })
}
