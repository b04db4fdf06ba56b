package protect

import (
	"io/fs"
	"math"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"
)

const (
	// smoothing is several of a quota's periods, within each of which a process runs flat out and then not at all.
	smoothing = 500 * time.Millisecond
	// boundsLast is how long a container's limits are taken not to have changed.
	boundsLast = 5 * time.Second
)

// meter turns the process's running totals into a Load.
type meter struct {
	root     fs.FS
	bounds   container
	boundsAt time.Time
	last     totals
	load     Load
}

type totals struct {
	at                 time.Time
	cpu                time.Duration
	periods, throttled float64
}

func newMeter(root fs.FS) *meter {
	m := &meter{root: root}
	m.last = m.totals()
	return m
}

func (m *meter) totals() totals {
	t := totals{at: time.Now()}
	if t.at.Sub(m.boundsAt) >= boundsLast {
		m.bounds, m.boundsAt = findContainer(m.root), t.at
	}
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	t.cpu = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	t.periods, t.throttled = m.bounds.throttling(m.root)
	return t
}

func (m *meter) read(lag time.Duration) Load {
	now := m.totals()
	// NumCPU is the affinity at the start, and GOMAXPROCS follows it afterwards.
	m.load.Cores = tighter(float64(min(runtime.NumCPU(), runtime.GOMAXPROCS(0))), m.bounds.cores)
	m.load, m.last = m.load.after(m.last, now), now
	m.load.Lag = lag
	m.load.Memory, m.load.MemoryLimit = m.memory()
	return m.load
}

// after moves the smoothed shares on by the time between two totals.
func (l Load) after(from, to totals) Load {
	elapsed := to.at.Sub(from.at).Seconds()
	weight := 1 - math.Exp(-elapsed/smoothing.Seconds())
	l.CPU += weight * ((to.cpu-from.cpu).Seconds()/elapsed/l.Cores - l.CPU)
	var throttled float64
	if to.periods > from.periods {
		throttled = (to.throttled - from.throttled) / (to.periods - from.periods)
	}
	l.Throttled += weight * (throttled - l.Throttled)
	return l
}

func (m *meter) memory() (used, limit int64) {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/gomemlimit:bytes"},
	}
	metrics.Read(samples)
	var h heap
	for i, field := range []*int64{&h.mapped, &h.released, &h.free, &h.objects, &h.live, &h.softLimit} {
		*field = int64(samples[i].Value.Uint64())
	}
	return h.against(m.bounds.memory)
}

// heap is the runtime's account of its memory.
type heap struct{ mapped, released, free, objects, live, softLimit int64 }

// against returns the use that counts toward the tighter of GOMEMLIMIT and a container's limit, and that limit.
func (h heap) against(hardLimit int64) (used, limit int64) {
	resident := h.mapped - h.released
	if h.softLimit == math.MaxInt64 || hardLimit > 0 && hardLimit < h.softLimit {
		return resident, hardLimit
	}
	// The collector lets garbage fill whatever GOMEMLIMIT leaves, so only what it cannot free is a danger.
	return resident - h.free - max(0, h.objects-h.live), h.softLimit
}
