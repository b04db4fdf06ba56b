// Package global counts limits in Redis, so that a fleet shares them.
//
// A request's limits are charged by one atomic script on Redis's clock. While Redis fails, the node counts
// alone and requests do not wait for it.
package global

import (
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/secret"
	"github.com/tidegate/tidegate/internal/units"
)

// Settings is the `redis` section.
type Settings struct {
	URL URL `yaml:"url"`
	// Timeout is the longest that a request waits for Redis.
	Timeout units.Duration `yaml:"timeout"`
}

const (
	defaultTimeout = 250 * time.Millisecond
	poolSize       = 32
)

// Check reports what is wrong with the settings.
func (Settings) Check(at *check.Field) {
	if at.Key("timeout").Present() {
		at.Require("url", "redis://127.0.0.1:6379")
	}
}

// URL is a redis://, rediss:// or unix:// address.
type URL string

// Secret implements yamldoc.Secret.
func (URL) Secret(_ []string, typed string) bool { return secret.InURL(typed) }

// UnmarshalText takes host:port for redis://host:port.
func (u *URL) UnmarshalText(raw []byte) error {
	text := string(raw)
	if !strings.Contains(text, "://") {
		text = "redis://" + text
	}
	if _, query, _ := strings.Cut(text, "?"); query != "" && !strings.HasPrefix(query, "db=") || strings.Contains(query, "&") {
		return errors.New("has options after ?; only db is supported")
	}
	if _, err := redis.ParseURL(text); err != nil {
		return errors.New("is not a Redis URL; write one like redis://:PASSWORD@127.0.0.1:6379/0, with the password percent-encoded")
	}
	*u = URL(text)
	return nil
}

// clientOptions replaces each go-redis default that would make a request wait or be charged twice.
func (s Settings) clientOptions() (*redis.Options, error) {
	options, err := redis.ParseURL(string(s.URL))
	if err != nil {
		return nil, errors.New("redis.url is not a Redis URL")
	}
	options.MaxRetries = -1
	options.DialerRetries = 1
	options.ContextTimeoutEnabled = true
	longest := max(probeTimeout, s.Timeout.Or(defaultTimeout))
	options.DialTimeout, options.ReadTimeout, options.WriteTimeout, options.PoolTimeout = longest, longest, longest, longest
	options.PoolSize, options.MaxActiveConns = poolSize, poolSize
	options.Protocol = 2
	options.DisableIdentity = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return options, nil
}
