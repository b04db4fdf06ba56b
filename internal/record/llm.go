package record

import (
	"math"
	"strconv"
)

// LLM is the account of a call to a language model. It holds no prompt or completion.
type LLM struct {
	// API is empty for a call that cannot be metered, and Operation is its name in spans.
	API       string `json:"api,omitempty"`
	Operation string `json:"-"`
	// Model is the one asked for, after the route's renaming, and is the caller's text.
	Model  string `json:"model,omitempty"`
	Stream bool   `json:"stream,omitempty"`
	// Cap is the most output that the caller allowed, or zero.
	Cap int64 `json:"cap,omitempty"`

	// These are of the last attempt.
	Provider string `json:"provider,omitempty"`
	// ProviderModel is set if the provider was asked for it by another name.
	ProviderModel string `json:"provider_model,omitempty"`
	Translated    bool   `json:"translated,omitempty"`

	Tokens
	MeteredBy Metering `json:"metered_by,omitempty" enum:"reported,estimated,reserved,refunded"`
	// FirstToken is from the request's start until a stream first had output.
	FirstToken Millis `json:"first_token_ms,omitempty"`
}

// Tokens is what a call uses.
type Tokens struct {
	// Input includes Cached and CacheWrite, and Output includes reasoning.
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	Cached     int64 `json:"cached_tokens,omitempty"`
	CacheWrite int64 `json:"cache_write_tokens,omitempty"`
	// Spend is nil for a model without a price.
	Spend *float64 `json:"spend,omitempty"`
}

// Metering says where a call's tokens come from.
type Metering string

// The sources of a count.
const (
	// Reported is the provider's own.
	Reported Metering = "reported"
	// Estimated is, at least in part, from the text of the prompt or of the output.
	Estimated Metering = "estimated"
	// Reserved is what was set aside, since the output could not be seen.
	Reserved Metering = "reserved"
	// Refunded is nothing, since no provider took the call on.
	Refunded Metering = "refunded"
)

// Total returns the input and the output together.
func (t Tokens) Total() int64 { return t.Input + t.Output }

// Unit is what a limit counts.
type Unit string

// The units. Money is counted in millionths.
const (
	Requests Unit = ""
	InTokens Unit = "tokens"
	InMoney  Unit = "money"
	// These are counted within a gRPC call.
	InMessages Unit = "messages"
	InBytes    Unit = "bytes"
)

// Scale returns how many a limit counts for each one that its settings name.
func (u Unit) Scale() float64 {
	if u == InMoney {
		return 1e6
	}
	return 1
}

// Number returns what a limit has counted as its settings would have it.
func (u Unit) Number(count float64) string {
	if u == InMoney {
		return strconv.FormatFloat(math.Round(count)/u.Scale(), 'f', -1, 64)
	}
	return strconv.FormatFloat(math.Round(count*1000)/1000, 'f', -1, 64)
}

// Text is Number with any unit but requests.
func (u Unit) Text(count float64) string {
	switch u {
	case InMoney:
		return u.Number(count) + " in money"
	case Requests:
		return u.Number(count)
	}
	return u.Number(count) + " " + string(u)
}
