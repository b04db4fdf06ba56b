package global

import (
	"context"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/format"
	"github.com/tidegate/tidegate/limits"
)

var (
	//go:embed counter.lua
	counterSource string
	//go:embed census.lua
	censusSource string

	counterScript, censusScript = redis.NewScript(counterSource), redis.NewScript(censusSource)
	// extendScript never shortens a key's life.
	extendScript = redis.NewScript(`if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end return 0`)
)

// backend is one connection to the fleet's counters.
type backend interface {
	// run makes the calls that have no answer yet. It fails if any is still without one.
	run(ctx context.Context, calls []*call) error
	// count reports this node's demand, which is below zero as it leaves.
	count(ctx context.Context, demand float64) (census, error)
	// extend keeps each of a rule's counters for at least that long.
	extend(ctx context.Context, rule string, life time.Duration) error
	close()
}

// call is a node's ops on one counter. Making it again, with the same number, changes nothing more.
type call struct {
	number uint64
	jobs   []*job
	// places is what the node holds of a concurrency limit before the ops.
	places int64

	answered bool
	// flow is what all nodes have lately taken. err is set if Redis is well and this call can never work.
	flow float64
	err  error
}

// census is the nodes that use the fleet's counters.
type census struct {
	nodes int
	// demand is their requests a second, together.
	demand float64
}

// server is the backend in Redis.
type server struct {
	client      redis.UniversalClient
	fleet, node string
	script      *redis.Script
	now         func() time.Time
	// reached is set once Redis has answered.
	reached bool
}

func (s *server) prefix(rule string) string {
	return s.fleet + ":limit:v" + format.Current + ":" + rule + ":"
}

// keys returns a counter's and its receipt's. The braces put both in one slot of a cluster.
func (s *server) keys(claim limits.Claim) []string {
	counter := s.prefix(claim.Policy.Rule) + hex.EncodeToString(claim.Key[:])
	if claim.Policy.Kind == limits.Concurrency {
		counter += ":places"
	}
	return []string{counter, s.fleet + ":receipt:" + s.node + ":{" + counter + "}"}
}

func (s *server) arguments(c *call) []any {
	args := []any{c.number, s.node, c.places}
	for _, j := range c.jobs {
		p := j.claim.Policy
		var bounds [4]int64
		if p.Kind == limits.Quota {
			bounds = p.Calendar.Around(s.now().UnixMicro())
		}
		args = append(args, int(j.op.Verb), j.op.Count, j.op.Most, j.op.Within, j.op.Stamp,
			int(p.Kind), p.Capacity, p.Refill(), p.Period, p.Cell(), p.WarmUp, bounds[0], bounds[1], bounds[2], bounds[3])
	}
	return args
}

// run sends the script itself to a server that has lost it, which a pipeline does not do on its own.
func (s *server) run(ctx context.Context, calls []*call) error {
	err := s.send(ctx, calls, s.script.EvalSha)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		err = s.send(ctx, calls, s.script.Eval)
	}
	return s.explain(err)
}

func (s *server) send(ctx context.Context, calls []*call, eval func(context.Context, redis.Scripter, []string, ...any) *redis.Cmd) (failure error) {
	calls = slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return c.answered })
	pipeline, commands := s.client.Pipeline(), make([]*redis.Cmd, len(calls))
	for i, c := range calls {
		commands[i] = eval(ctx, pipeline, s.keys(c.jobs[0].claim), s.arguments(c)...)
	}
	_, broke := pipeline.Exec(ctx)
	for i, c := range calls {
		switch reply, err := commands[i].Int64Slice(); {
		case commands[i].Err() == nil && commands[i].Val() == nil:
			failure = broke // it was never sent
		case err == nil:
			c.answered, c.err = true, c.read(reply)
		case isHopeless(err):
			c.answered, c.err = true, err
		case failure == nil || redis.HasErrorPrefix(failure, "NOSCRIPT"):
			failure = err
		}
	}
	return failure
}

// isHopeless reports whether an error comes from what one key holds, and not from the state of Redis.
func isHopeless(err error) bool {
	text := err.Error()
	return strings.Contains(text, "WRONGTYPE") || strings.Contains(text, "user_script:") && (strings.Contains(text, "attempt to") || strings.Contains(text, "bad argument"))
}

// explain says which setting to look at, for the errors that a wrong one causes.
func (s *server) explain(err error) error {
	if err == nil {
		s.reached = true
		return nil
	}
	_, inCluster := s.client.(*redis.ClusterClient)
	switch text := err.Error(); {
	case !inCluster && (redis.HasErrorPrefix(err, "MOVED") || redis.HasErrorPrefix(err, "CLUSTERDOWN")):
		return fmt.Errorf("%w; this is a cluster, so set redis.cluster", err)
	case strings.Contains(strings.ToLower(text), "unknown command 'evalsha'"):
		return errors.New("the server runs no scripts; if it is a sentinel, set redis.sentinel.master")
	case strings.Contains(text, "sentinels") && strings.Contains(text, redis.Nil.Error()):
		return errors.New("no sentinel that answers knows the name in redis.sentinel.master")
	case !s.reached && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)):
		return errors.New("the server hung up without an answer; if it needs TLS, use rediss://, and redis.tls for a client's certificate")
	}
	return err
}

var errShortReply = errors.New("the limit script's reply is too short")

func (c *call) read(reply []int64) error {
	const perOp, perPortion = 6, 3
	duration := func(micros int64) time.Duration { return time.Duration(micros) * time.Microsecond }
	if len(reply) == 0 {
		return errShortReply
	}
	c.flow, reply = float64(reply[0])/1000, reply[1:]
	for _, j := range c.jobs {
		if len(reply) < perOp || int64(len(reply)) < perOp+perPortion*reply[5] {
			return errShortReply
		}
		j.result = limits.Result{Standing: limits.Standing{Limit: reply[0], Used: reply[1], Wait: duration(reply[2]), Frees: duration(reply[3]), Empties: duration(reply[4])}}
		end := perOp + perPortion*reply[5]
		for portion := range slices.Chunk(reply[perOp:end], perPortion) {
			j.result.Portions = append(j.result.Portions, limits.Portion{Count: portion[0], Stamp: portion[1], After: duration(portion[2])})
		}
		reply = reply[end:]
	}
	return nil
}

func (s *server) count(ctx context.Context, demand float64) (c census, err error) {
	mark := s.fleet + ":format"
	reply, err := censusScript.Run(ctx, s.client, []string{mark, s.fleet + ":nodes:{" + mark + "}"}, format.Current, s.node, strconv.FormatFloat(demand, 'f', 3, 64)).StringSlice()
	if err = s.explain(err); err != nil {
		return c, err
	}
	if err := format.Check("the fleet's data in Redis, by the key "+mark+",", reply[0]); err != nil {
		return c, err
	}
	_, err = fmt.Sscan(strings.Join(reply[1:], " "), &c.nodes, &c.demand)
	return c, err
}

func (s *server) extend(ctx context.Context, rule string, life time.Duration) error {
	onOne := func(ctx context.Context, client redis.Cmdable) error {
		const scanBatch = 200
		for cursor := uint64(0); ; {
			keys, next, err := client.Scan(ctx, cursor, strings.ReplaceAll(s.prefix(rule), "*", `\*`)+strings.Repeat("?", 32), scanBatch).Result()
			if pipeline := client.Pipeline(); len(keys) > 0 {
				for _, key := range keys {
					extendScript.Eval(ctx, pipeline, []string{key}, life.Milliseconds()+1)
				}
				_, err = pipeline.Exec(ctx)
			}
			if cursor = next; err != nil || cursor == 0 {
				return err
			}
		}
	}
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return onOne(ctx, master) })
	}
	return onOne(ctx, s.client)
}

func (s *server) close() { _ = s.client.Close() }
