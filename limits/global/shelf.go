package global

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/format"
	"github.com/tidegate/tidegate/limits"
)

// swapScript's keys are a hash of the reservations and a sorted set of when each is due. Its arguments are the name, the old
// and the next text, the time due, and the most that there may be. Both keys outlast whatever is due by a day.
var swapScript = redis.NewScript(`
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then return 0 end
if ARGV[3] == '' then
  redis.call('HDEL', KEYS[1], ARGV[1])
  redis.call('ZREM', KEYS[2], ARGV[1])
  return 1
end
if ARGV[2] == '' and redis.call('HLEN', KEYS[1]) >= tonumber(ARGV[5]) then return -1 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
redis.call('ZADD', KEYS[2], ARGV[4], ARGV[1])
local life = math.ceil(ARGV[4] / 1000) - redis.call('TIME')[1] + 24 * 60 * 60
for _, key in ipairs(KEYS) do
  if redis.call('PTTL', key) < life * 1000 then redis.call('EXPIRE', key, life) end
end
return 1`)

// Shelf is the limits.Shelf in Redis. It has its own connections, since its calls are not batched.
type Shelf struct {
	store    *Store
	settings Settings

	mu     sync.Mutex // guards client
	client redis.UniversalClient
}

func (s *Shelf) keys() []string {
	texts := s.store.Fleet + ":reservations:v" + format.Current
	return []string{texts, s.store.Fleet + ":due:{" + texts + "}"}
}

// call fails at once while the store is failing, and connects anew after an error of its own.
func (s *Shelf) call(ctx context.Context, do func(context.Context, redis.Cmdable) error) (err error) {
	if !s.store.Healthy() {
		return ErrFailing
	}
	s.mu.Lock()
	if s.client == nil {
		s.client, err = s.settings.newClient(s.store.TLS())
	}
	client := s.client
	if s.mu.Unlock(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.settings.callTimeout())
	defer cancel()
	if err = do(ctx, client); err == nil || errors.Is(err, redis.Nil) {
		return nil
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		s.drop(client)
	}
	return errors.Join(ErrFailing, err)
}

// drop closes the client if it is that one, or whichever it is if that is nil.
func (s *Shelf) drop(client redis.UniversalClient) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil && (client == nil || client == s.client) {
		_ = s.client.Close()
		s.client = nil
	}
}

// Get implements limits.Shelf.
func (s *Shelf) Get(ctx context.Context, name string) (text string, err error) {
	err = s.call(ctx, func(ctx context.Context, client redis.Cmdable) (err error) {
		text, err = client.HGet(ctx, s.keys()[0], name).Result()
		return err
	})
	return text, err
}

// Swap implements limits.Shelf.
func (s *Shelf) Swap(ctx context.Context, name, old, next string, due time.Time) (swapped bool, err error) {
	var outcome int
	err = s.call(ctx, func(ctx context.Context, client redis.Cmdable) (err error) {
		outcome, err = swapScript.Run(ctx, client, s.keys(), name, old, next, due.UnixMilli()+1, limits.MaxReservations).Int()
		return err
	})
	if outcome < 0 {
		err = limits.ErrShelfFull
	}
	return outcome > 0, err
}

// Due implements limits.Shelf.
func (s *Shelf) Due(ctx context.Context, by time.Time) (names []string, err error) {
	const batch = 2000
	err = s.call(ctx, func(ctx context.Context, client redis.Cmdable) (err error) {
		// A fleet without reservations need not be allowed their commands.
		if life, err := client.PTTL(ctx, s.keys()[1]).Result(); err != nil || life <= 0 {
			return err
		}
		names, err = client.ZRangeArgs(ctx, redis.ZRangeArgs{Key: s.keys()[1], ByScore: true, Start: "-inf", Stop: strconv.FormatInt(by.UnixMilli(), 10), Count: batch}).Result()
		return err
	})
	return names, err
}
