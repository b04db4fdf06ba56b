package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

const (
	// clockLeeway allows for the issuer's clock being a little off.
	clockLeeway = 30 * time.Second
	// maxGroups bounds what a token adds to a record.
	maxGroups = 256
)

// Issuers is those whose tokens are accepted, by their `iss`.
type Issuers map[string]*Issuer

var tokenFailures = []struct {
	err   error
	cause failure
}{
	{errNoKeys, noKeys},
	{errUnknownKey, "the token's key is unknown"},
	{jwt.ErrTokenSignatureInvalid, "the token's signature is wrong"},
	{jwt.ErrTokenExpired, "the token has expired"},
	{jwt.ErrTokenNotValidYet, "the token is not valid yet"},
	{jwt.ErrTokenInvalidAudience, "the token is for another audience"},
	{jwt.ErrTokenRequiredClaimMissing, "the token lacks exp or aud"},
}

const malformedToken failure = "the token is malformed"

func (issuers Issuers) verify(ctx context.Context, token string, directory *Directory, now func() time.Time) (record.Identity, gate.Claims, failure) {
	claims := jwt.MapClaims{}
	unverified, _, err := jwt.NewParser(jwt.WithJSONNumber()).ParseUnverified(token, claims)
	// No extension is understood, so a token that insists on one must be refused.
	if err != nil || unverified.Header["crit"] != nil {
		return record.Identity{}, nil, malformedToken
	}
	name, _ := claims.GetIssuer()
	issuer := issuers[name]
	if issuer == nil {
		return record.Identity{}, nil, "the token's issuer is unknown"
	}
	if !slices.Contains(issuer.algorithms, unverified.Method.Alg()) {
		return record.Identity{}, nil, "the token's algorithm is not accepted"
	}
	err = issuer.keys.use(ctx, func(keys keySet) error {
		_, err := jwt.Parse(token, keys.find, jwt.WithValidMethods(issuer.algorithms), jwt.WithAudience(issuer.Audience...),
			jwt.WithExpirationRequired(), jwt.WithLeeway(clockLeeway), jwt.WithTimeFunc(now), jwt.WithJSONNumber())
		return err
	})
	if err != nil {
		for _, known := range tokenFailures {
			if errors.Is(err, known.err) {
				return record.Identity{}, nil, known.cause
			}
		}
		return record.Identity{}, nil, malformedToken
	}
	identity, ok := issuer.Claims.identify(gate.Claims(claims), directory)
	if !ok {
		return record.Identity{}, nil, "the token names no usable consumer"
	}
	return identity, gate.Claims(claims), ""
}

// identify starts from the listed consumer of that name, if there is one. What the token says wins.
func (names ClaimNames) identify(claims gate.Claims, directory *Directory) (record.Identity, bool) {
	consumer := claims.Values(cmp.Or(names.Consumer, "sub"))
	if len(consumer) != 1 || !usableName(consumer[0]) {
		return record.Identity{}, false
	}
	identity := directory.named(consumer[0])
	unusable := func(name string) bool { return !usableName(name) }
	if groups := slices.DeleteFunc(claims.Values(names.Group), unusable); len(groups) > 0 {
		identity.Groups = groups[:min(len(groups), maxGroups)]
	}
	if tier := strings.Join(claims.Values(names.Tier), ","); usableName(tier) {
		identity.Tier = tier
	}
	return identity, true
}
