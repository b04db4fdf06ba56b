package bench

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// patience is how long a caller waits before leaving.
const patience = time.Second

// stream is one kind of request, as a share of the load.
type stream struct {
	address string
	path    func() string
	share   float64
	idle    chan *connection
	// places, if set, bounds the connections. A request then waits for one.
	places chan struct{}
}

func newStream(address, path string, share float64) *stream {
	return &stream{address: address, path: func() string { return path }, share: share, idle: make(chan *connection, 4096)}
}

type connection struct {
	net.Conn
	replies *bufio.Reader
}

// call is one request. Its status is 0 if there was no reply in time.
type call struct {
	stream *stream
	// due is counted from the start of the load, and took from when it was due.
	due, took time.Duration
	status    int
}

// send speaks HTTP itself, so that the load takes little of the machine.
func (s *stream) send(deadline time.Time) (status int) {
	if s.places != nil {
		s.places <- struct{}{}
		defer func() { <-s.places }()
	}
	var c *connection
	select {
	case c = <-s.idle:
	default:
		conn, err := (&net.Dialer{Deadline: deadline}).Dial("tcp", s.address)
		if err != nil {
			return 0
		}
		c = &connection{conn, bufio.NewReaderSize(conn, 1024)}
	}
	_ = c.SetDeadline(deadline)
	_, _ = io.WriteString(c, "GET "+s.path()+" HTTP/1.1\r\nHost: bench\r\n\r\n") // the reply's read fails too
	reply, err := http.ReadResponse(c.replies, nil)
	if err == nil {
		_, err = io.Copy(io.Discard, reply.Body)
		status = reply.StatusCode
		_ = reply.Body.Close()
	}
	if err == nil && !reply.Close && len(s.idle) < cap(s.idle)/2 {
		s.idle <- c
		return status
	}
	// A reset leaves no port waiting, of which so many callers who leave would run out.
	_ = c.Conn.(*net.TCPConn).SetLinger(0)
	_ = c.Close()
	return status
}

// phase is a stretch of load. begin, if set, runs at its start, beside the load.
type phase struct {
	rate   float64
	length time.Duration
	begin  func()
	// over, if set, can end it early.
	over func() bool
}

// offer sends requests at random times that do not depend on the replies, and returns them in order.
func offer(streams []*stream, phases ...phase) (all calls) {
	random, start := rand.New(rand.NewPCG(1, 1)), time.Now()
	var sent []*call
	var running sync.WaitGroup
	var due, end time.Duration
	for _, p := range phases {
		if end += p.length; p.begin != nil {
			running.Go(p.begin)
		}
		for ; due < end && (p.over == nil || !p.over()); due += time.Duration(random.ExpFloat64() / p.rate * 1e9) {
			c, draw := &call{due: due}, random.Float64()
			for _, c.stream = range streams {
				if draw -= c.stream.share; draw < 0 {
					break
				}
			}
			time.Sleep(time.Until(start.Add(due)))
			sent = append(sent, c)
			running.Go(func() {
				c.status = c.stream.send(start.Add(c.due + patience))
				c.took = time.Since(start) - c.due
			})
		}
	}
	running.Wait()
	for _, s := range streams {
		for len(s.idle) > 0 {
			_ = (<-s.idle).Close()
		}
	}
	for _, c := range sent {
		all = append(all, *c)
	}
	return all
}

type calls []call

func (cs calls) where(keep func(call) bool) calls {
	return slices.DeleteFunc(slices.Clone(cs), func(c call) bool { return !keep(c) })
}

func (cs calls) between(from, to time.Duration) calls {
	return cs.where(func(c call) bool { return c.due >= from && c.due < to })
}

func (cs calls) served() calls {
	return cs.where(func(c call) bool { return c.status == http.StatusOK })
}

func (cs calls) p99() time.Duration { return cs.percentile(99) }

func (cs calls) percentile(rank int) time.Duration {
	if len(cs) == 0 {
		return 0
	}
	took := make([]time.Duration, len(cs))
	for i, c := range cs {
		took[i] = c.took
	}
	slices.Sort(took)
	return took[len(took)*rank/100]
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

// report is a table of figures.
type report struct{ rows []string }

func (r *report) add(cells ...string) { r.rows = append(r.rows, strings.Join(cells, "\t")) }

// figure marks one that misses its target.
func figure(met bool, format string, values ...any) string {
	if !met {
		format += " (MISSED)"
	}
	return fmt.Sprintf(format, values...)
}

func (r *report) print() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n%s\n\n", strings.Join(r.rows, "\n"))
	_ = table.Flush()
}
