package global

import (
	"context"
	_ "embed"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/format"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/limits"
)

//go:embed counter.lua
var counterSource string

var counterScript = redis.NewScript(counterSource)

// keyFormat is part of every key, so that a release which changes the hash's layout can tell the two apart.
const keyFormat = "v1"

// counters is one fleet's counters in one Redis.
type counters struct {
	client *redis.Client
	fleet  string
	script *redis.Script
}

// reviseBatch is how many counters one call brings up to date.
const reviseBatch = 100

func (c *counters) prefix(rule *limits.Rule) string {
	return c.fleet + ":limit:" + keyFormat + ":" + rule.Name + ":"
}

// markScript returns the format of the fleet's keys, and marks them with ARGV[1] if that is it or there is none.
var markScript = redis.NewScript(`
local found = redis.call('GET', KEYS[1]) or ARGV[1]
if found == ARGV[1] then redis.call('SET', KEYS[1], found, 'EX', ARGV[2]) end
return found`)

// markLife is how long the mark outlasts the last node that uses its format.
const markLife = 24 * time.Hour

// probe checks the format of the keys. It writes from a script as a request does, so it also finds a Redis that
// answers PING but is read-only or out of memory.
func (c *counters) probe(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	key := c.fleet + ":format"
	found, err := markScript.Run(ctx, c.client, []string{key}, format.Current, markLife.Seconds()).Text()
	if err != nil {
		return err
	}
	return format.Check("the fleet's data in Redis, by the key "+key+",", found)
}

// revise gives each of a rule's counters the expiry that follows from its policy.
func (c *counters) revise(ctx context.Context, rule *limits.Rule, superseded func() bool) error {
	for cursor := uint64(0); !superseded(); {
		keys, next, err := c.client.Scan(ctx, cursor, c.prefix(rule)+"*", reviseBatch).Result()
		var claims []limits.Claim
		for _, key := range keys {
			if digest, err := hex.DecodeString(key[len(c.prefix(rule)):]); err == nil && len(digest) == len(selector.Key{}) {
				claims = append(claims, limits.Claim{Rule: rule, Key: selector.Key(digest)})
			}
		}
		if len(claims) > 0 {
			_, err = c.run(ctx, claims, -1)
		}
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
	return nil
}

// run charges the claims if refundAt is zero, and refunds the charge made at that time if it is above zero.
func (c *counters) run(ctx context.Context, claims []limits.Claim, refundAt int64) (limits.Answer, error) {
	keys := make([]string, len(claims))
	args := append(make([]any, 0, 1+4*len(claims)), refundAt)
	for i, claim := range claims {
		policy := claim.Rule.Policy
		keys[i] = c.prefix(claim.Rule) + hex.EncodeToString(claim.Key[:])
		args = append(args, policy.Capacity, policy.Refill, policy.Span, policy.Cell())
	}
	reply, err := c.script.Run(ctx, c.client, keys, args...).Int64Slice()
	if err != nil {
		return limits.Answer{}, err
	}
	if len(reply) != 2+2*len(claims) {
		return limits.Answer{}, fmt.Errorf("the limit script returned %d values for %d keys", len(reply), len(claims))
	}
	answer := limits.Answer{Charged: reply[0] == 1, At: reply[1], Standings: make([]limits.Standing, len(claims))}
	for i := range claims {
		answer.Standings[i] = limits.Standing{Used: reply[2+2*i], Wait: time.Duration(reply[3+2*i]) * time.Microsecond}
	}
	return answer, nil
}
