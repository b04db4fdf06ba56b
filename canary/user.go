package canary

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/selector"
)

const (
	// CookieName is the cookie that stands in for a sticky key. It holds a random id, not a release, so it
	// can never override the weights.
	CookieName = "tidegate_id"
	cookieLife = 90 * 24 * time.Hour
)

// UserKey returns the record's key of the user for whom `sticky`, or else the cookie, has those values.
func UserKey(values ...string) [16]byte { return selector.NewKey("user", values...) }

// identify returns the values that tell the user apart, or nil if the request has none.
func (s *Splitter) identify(req *gate.Request, values []string) []string {
	if s.perRequest {
		return nil
	}
	for _, selector := range s.sticky {
		values = append(values, selector.Value(req))
	}
	if !slices.Contains(values, "") {
		return values
	}
	if id := (selector.Selector{Kind: selector.Cookie, Name: CookieName}).Value(req); id != "" {
		return append(values[:0], id)
	}
	return nil
}

// invent makes up a user, and returns the cookie that keeps them unless requests are split one by one.
func (s *Splitter) invent(req *gate.Request) ([]string, *http.Cookie) {
	id := strings.ToLower(rand.Text())
	if s.perRequest {
		return []string{id}, nil
	}
	return []string{id}, &http.Cookie{
		Name: CookieName, Value: id, Path: "/", MaxAge: int(cookieLife.Seconds()),
		HttpOnly: true, Secure: req.Record.Scheme == "https", SameSite: http.SameSiteLaxMode,
	}
}
