package auth

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// Method is a way to authenticate.
type Method string

// The methods. None says that a route is open on purpose.
const (
	APIKey Method = "api_key"
	JWT    Method = "jwt"
	MTLS   Method = "mtls"
	None   Method = "none"
)

// Choices lists the methods.
func (Method) Choices() []string {
	return []string{string(APIKey), string(JWT), string(MTLS), string(None)}
}

// failure is a fixed phrase for why a method did not identify the caller, or empty if it did.
type failure string

const (
	absent failure = "no credentials"
	// These two are not the caller's failure: their credentials could not be checked.
	noKeys failure = "the issuer's keys could not be fetched"
	unsure failure = "the fleet's keys are not known yet"
)

// Gate identifies the caller of one route, and holds nothing.
type Gate struct {
	Route string
	// Methods are tried in order, a token first, and any one will do.
	Methods []Method
	// KeyHeaders are the headers in which an API key is looked for.
	KeyHeaders []string
	Directory  *Directory
	Issuers    Issuers
	// Failures is charged for each request that fails, and for no other, so it cannot lock out a caller with
	// valid credentials who shares an address with one who guesses.
	Failures gate.Chain
	Now      func() time.Time
}

// Admit records the caller's identity, or refuses.
func (g *Gate) Admit(ctx context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	cause := absent
	methods, token := g.Methods, slices.Index(g.Methods, JWT)
	if token > 0 {
		methods = slices.Concat([]Method{JWT}, methods[:token], methods[token+1:])
	}
	for _, method := range methods {
		identity, failed := g.try(ctx, method, req)
		if failed == "" {
			if token >= 0 && method != JWT {
				// The upstream of a route that takes tokens may trust any that reaches it.
				req.HTTP.Header.Del("Authorization")
			}
			identity.Auth = string(method)
			req.Record.Identity = identity
			req.Note(record.Verdict{Gate: record.Auth, Rule: g.Route, Outcome: record.Passed})
			return nil, nil
		}
		// A token is also an unknown key; what is wrong with it as a token says more.
		if cause == absent || failed != absent && cause != noKeys && method != APIKey {
			cause = failed
		}
	}
	req.Note(record.Verdict{Gate: record.Auth, Rule: g.Route, Outcome: record.Refused, Cause: string(cause)})
	if cause == noKeys || cause == unsure {
		return nil, &gate.Refusal{Reason: record.AuthUnavailable, Rule: g.Route, RetryAfter: refetchAfter}
	}
	var holds gate.Holds
	defer holds.Done(gate.Result{Sent: true}) // the guess was made, so it is not refunded
	if refusal := holds.Admit(ctx, g.Failures, req); refusal != nil {
		return nil, refusal
	}
	return nil, &gate.Refusal{Reason: record.Unauthenticated, Rule: g.Route}
}

func (g *Gate) try(ctx context.Context, method Method, req *gate.Request) (record.Identity, failure) {
	if req.Trial != nil && req.Trial.Consumer != "" {
		if method == APIKey && g.Directory.byName[req.Trial.Consumer] == nil {
			return record.Identity{}, "no consumer has that name"
		}
		return g.Directory.named(req.Trial.Consumer), ""
	}
	switch method {
	case APIKey:
		cause := absent
		for _, name := range g.KeyHeaders {
			value := req.HTTP.Header.Get(name)
			if value != "" && g.Directory.Unsure {
				return record.Identity{}, unsure
			}
			if owner := g.Directory.owner(value); owner != nil {
				return *owner, ""
			}
			if value != "" {
				cause = "unknown key"
			}
		}
		return record.Identity{}, cause
	case JWT:
		token := Bearer(req.HTTP.Header.Get("Authorization"))
		if strings.Count(token, ".") != 2 {
			return record.Identity{}, absent
		}
		if len(req.HTTP.Header["Authorization"]) > 1 {
			// The upstream might trust the one that was not checked.
			return record.Identity{}, "more than one Authorization header"
		}
		identity, claims, failed := g.Issuers.verify(ctx, token, g.Directory, g.Now)
		req.Claims = claims
		return identity, failed
	}
	return g.Directory.byClientCertificate(req.HTTP.TLS, g.Now())
}

// Within reports whether every method of one route is also accepted by another.
func Within(methods, accepted []Method) bool {
	return len(methods) > 0 && !slices.ContainsFunc(methods, func(m Method) bool { return !slices.Contains(accepted, m) })
}
