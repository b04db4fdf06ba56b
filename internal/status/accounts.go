package status

import "time"

// Account is what a node knows of one key at one endpoint of an LLM provider.
type Account struct {
	Label    string         `json:"label" doc:"Stands for the key, which is never shown"`
	Endpoint string         `json:"endpoint"`
	InFlight int64          `json:"in_flight"`
	Models   []AccountModel `json:"models,omitempty" doc:"Those lately called, by name"`
}

// AccountModel is an account's quota for one model.
type AccountModel struct {
	Model    string       `json:"model" doc:"As callers name it; a long name is shortened"`
	InFlight int64        `json:"in_flight"`
	Requests *QuotaWindow `json:"requests,omitempty" doc:"Absent if the provider has not said"`
	Tokens   *QuotaWindow `json:"tokens,omitempty" doc:"Absent if the provider has not said"`
	Rest     *AccountRest `json:"rest,omitempty" doc:"Present while the account takes no calls for this model"`
}

// QuotaWindow is what a provider last said of one quota.
type QuotaWindow struct {
	Limit     *int64    `json:"limit,omitempty" doc:"Absent if unknown"`
	Remaining *int64    `json:"remaining,omitempty" doc:"When it was read; absent if unknown"`
	ResetAt   time.Time `json:"reset_at,omitzero" doc:"When the quota is whole again; absent if unknown"`
	ReadAt    time.Time `json:"read_at"`
}

// AccountRest is a time in which an account is left alone.
type AccountRest struct {
	Cause string    `json:"cause" enum:"throttled,exhausted,key_refused,overloaded"`
	Until time.Time `json:"until"`
}
