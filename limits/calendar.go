package limits

import (
	"errors"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	_ "time/tzdata" // A minimal image has no zones of its own.
)

// Per is the period of a quota.
type Per string

// Choices lists the periods.
func (Per) Choices() []string { return []string{"minute", "hour", "day", "week", "month"} }

// Periods that follow one another from the Unix epoch, whatever the calendar says. Settings cannot name them.
const (
	PerSecond  Per = "second"
	Per7Days   Per = "7-day window"
	Per30Days  Per = "30-day window"
	Per365Days Per = "365-day window"
)

const day = 24 * time.Hour

var fixedLengths = map[Per]time.Duration{PerSecond: time.Second, Per7Days: 7 * day, Per30Days: 30 * day, Per365Days: 365 * day}

// Zone is a time zone's name.
type Zone string

// UnmarshalText refuses a name that could mean different things on different nodes, or in summer and in winter.
func (z *Zone) UnmarshalText(text []byte) error {
	name := string(text)
	if strings.EqualFold(name, "UTC") || strings.EqualFold(name, "GMT") {
		name = "UTC"
	}
	if _, err := time.LoadLocation(name); err != nil || name != "UTC" && !strings.Contains(name, "/") {
		return errors.New("is not a time zone; write UTC, or a name such as Europe/Berlin or America/New_York")
	}
	*z = Zone(name)
	return nil
}

// Calendar divides time into a quota's periods. There is one for each period and zone, so pointers compare.
type Calendar struct {
	Per      Per
	Zone     Zone
	location *time.Location
	// latest is the period last asked for, which nearly every caller wants.
	latest atomic.Pointer[[2]int64]
}

// calendars has keys from the settings only.
var calendars sync.Map

// NewCalendar takes UTC for a zone that is empty or unknown.
func NewCalendar(per Per, zone Zone) *Calendar {
	location, err := time.LoadLocation(string(zone))
	if err != nil {
		location = time.UTC
	}
	calendar, _ := calendars.LoadOrStore(string(per)+" "+location.String(), &Calendar{Per: per, Zone: Zone(location.String()), location: location})
	return calendar.(*Calendar)
}

func (c *Calendar) String() string {
	if c.Zone == "UTC" {
		return string(c.Per)
	}
	return string(c.Per) + " in " + string(c.Zone)
}

// Longest returns a length that no period exceeds.
func (c *Calendar) Longest() time.Duration {
	const clockChange = 2 * time.Hour
	if length := fixedLengths[c.Per]; length > 0 {
		return length
	}
	switch c.Per {
	case "minute":
		return time.Minute
	case "hour":
		return time.Hour
	case "day":
		return day + clockChange
	case "week":
		return 7*day + clockChange
	}
	return 31*day + clockChange
}

// Period returns the start and the end of the one that has a time, all in Unix microseconds.
func (c *Calendar) Period(at int64) (start, end int64) {
	if latest := c.latest.Load(); latest != nil && latest[0] <= at && at < latest[1] {
		return latest[0], latest[1]
	}
	start, end = c.find(at)
	c.latest.Store(&[2]int64{start, end})
	return start, end
}

// Around returns the bounds of the period that has a time, and of those before and after it.
func (c *Calendar) Around(at int64) [4]int64 {
	start, end := c.Period(at)
	before, _ := c.find(start - 1)
	_, after := c.find(end)
	return [4]int64{before, start, end, after}
}

func (c *Calendar) find(at int64) (start, end int64) {
	if length := fixedLengths[c.Per].Microseconds(); length > 0 {
		return at - at%length, at - at%length + length
	}
	t := time.UnixMicro(at).In(c.location)
	year, month, day := t.Date()
	switch c.Per {
	case "minute", "hour":
		return onTheClock(t, c.Longest())
	case "day":
		return c.firstInstant(year, month, day), c.firstInstant(year, month, day+1)
	case "week":
		day -= (int(t.Weekday()) + 6) % 7
		return c.firstInstant(year, month, day), c.firstInstant(year, month, day+7)
	}
	return c.firstInstant(year, month, 1), c.firstInstant(year, month+1, 1)
}

// onTheClock returns the minute or the hour that the local clock shows. An hour that it shows twice is two periods.
func onTheClock(t time.Time, length time.Duration) (start, end int64) {
	_, offset := t.Zone()
	ahead := time.Duration(offset) * time.Second
	start = t.Add(ahead).Truncate(length).Add(-ahead).UnixMicro()
	end = start + length.Microseconds()
	from, until := t.ZoneBounds()
	if !until.IsZero() && until.After(t) {
		end = min(end, until.UnixMicro())
	}
	return max(start, from.UnixMicro()), end
}

// firstInstant searches for the start of a date, since some zones skip midnight or have it twice.
func (c *Calendar) firstInstant(year int, month time.Month, day int) int64 {
	const reach = 26 * 60 * 60
	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()
	found := sort.Search(2*reach, func(i int) bool {
		instant := midnight - reach + int64(i)
		_, offset := time.Unix(instant, 0).In(c.location).Zone()
		return instant+int64(offset) >= midnight
	})
	return (midnight - reach + int64(found)) * second
}
