package auth

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/check"
)

// Role is what a token of the admin API may do.
type Role string

// The roles.
const (
	Admin  Role = "admin"
	Viewer Role = "viewer"
	// Reporter is for backends, which have no business with the settings or with other callers' requests.
	Reporter Role = "reporter"
)

// Choices lists the roles.
func (Role) Choices() []string { return []string{string(Admin), string(Viewer), string(Reporter)} }

// Includes reports whether the role may do all that another may.
func (r Role) Includes(other Role) bool { return r == Admin || r == other }

// Token is a token of the admin API, or sha256:HEX of one.
type Token string

// Secret implements yamldoc.Secret.
func (Token) Secret(path []string, typed string) bool { return KeyHash{}.Secret(path, typed) }

// UnmarshalText refuses a hash that is malformed.
func (t *Token) UnmarshalText(text []byte) error {
	if *t = Token(text); t.Hashed() {
		return new(KeyHash).UnmarshalText(text)
	}
	return nil
}

// Hashed reports whether the settings have only the token's hash.
func (t Token) Hashed() bool { return isHash(string(t)) }

func (t Token) hash() (hash KeyHash) {
	if !t.Hashed() || hash.UnmarshalText([]byte(t)) != nil {
		return HashKey(string(t))
	}
	return hash
}

// TokenSettings is one entry under `admin.tokens`.
type TokenSettings struct {
	Token Token `yaml:"token" doc:"The token, or its hash as sha256:HEX. Required."`
	Role  Role  `yaml:"role" doc:"What its holder may do."`
}

// Operator is whoever holds a token. The name is their changes' author.
type Operator struct {
	Name string `json:"name"`
	Role Role   `json:"role" enum:"admin,viewer,reporter"`
}

// Operators is the holders of tokens, by the tokens' hashes.
type Operators map[KeyHash]Operator

// Sole returns the operators of a node that has one unnamed token.
func Sole(token Token) Operators { return Operators{token.hash(): {Name: string(Admin), Role: Admin}} }

// NewOperators reports what is wrong with the tokens of the `admin` section, and returns their holders.
func NewOperators(unnamed Token, named map[string]TokenSettings, at *check.Field) Operators {
	operators := Operators{}
	if unnamed != "" {
		operators = Sole(unnamed)
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		field, settings := at.Key("tokens").Key(name), named[name]
		field.CheckName()
		field.Require("role", string(Viewer))
		if !field.Require("token", "${NAME}") {
			continue
		}
		if other, taken := operators[settings.Token.hash()]; taken {
			field.Key("token").Errorf("%q has the same token", other.Name)
		}
		operators[settings.Token.hash()] = Operator{Name: name, Role: settings.Role}
	}
	return operators
}

// Identify returns the holder of the token in an Authorization header. Looking up the hash tells a caller who
// times it nothing about any token.
func (o Operators) Identify(authorization string) (Operator, bool) {
	token := Bearer(authorization)
	operator, known := o[HashKey(token)]
	return operator, known && token != ""
}
