package telemetry

import (
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry/events"
)

// maxUnservedBreakers bounds the breakers of a release that are named though no provider has served their model.
const maxUnservedBreakers = 16

func describeAccount(name, help string, labels ...string) *prometheus.Desc {
	return describe("tidegate_llm_account_"+name, help, slices.Concat([]string{"upstream", "release", "account"}, labels)...)
}

var (
	accountFlightDesc  = describeAccount("in_flight", "Calls that have not ended.")
	quotaLimitDesc     = describeAccount("limit", "The provider's limit on requests or tokens, if it has said.", "model", "unit")
	quotaRemainingDesc = describeAccount("remaining", "What the provider last said was left.", "model", "unit")
	quotaResetDesc     = describeAccount("reset_timestamp_seconds", "When the provider last said that the quota is whole again.", "model", "unit")
	restingDesc        = describeAccount("resting", "1 while the account takes no calls for a model, and otherwise absent.", "model", "cause")
	restEndDesc        = describeAccount("rest_end_timestamp_seconds", "When a rest ends.", "model")
	modelBreakersDesc  = describe("tidegate_llm_model_breakers", "Breakers of single models that are not closed.", "upstream", "release", "model", "state")
	callMemoryDesc     = describe("tidegate_llm_memory_bytes", "What the bodies of calls to language models hold.")
)

func showProvider(upstream status.Upstream, served func(model string) bool, gauge gaugeFunc) {
	for _, release := range upstream.Releases {
		for _, account := range release.Accounts {
			showAccount(account, func(desc *prometheus.Desc, value float64, labels ...string) {
				gauge(desc, value, slices.Concat([]string{upstream.Name, release.Name, account.Label}, labels)...)
			})
		}
		counts, strangers := map[[2]string]float64{}, 0
		for _, model := range slices.Sorted(maps.Keys(release.ModelBreakers)) {
			name := model
			if !served(model) {
				if strangers++; strangers > maxUnservedBreakers {
					name = events.Other
				}
			}
			counts[[2]string{name, release.ModelBreakers[model]}]++
		}
		for key, count := range counts {
			gauge(modelBreakersDesc, count, upstream.Name, release.Name, key[0], key[1])
		}
	}
}

// showAccount leaves out what is unknown, which a zero would pass off as a spent quota.
func showAccount(account status.Account, gauge gaugeFunc) {
	gauge(accountFlightDesc, float64(account.InFlight))
	for _, m := range account.Models {
		for unit, window := range map[string]*status.QuotaWindow{"requests": m.Requests, "tokens": m.Tokens} {
			if window == nil {
				continue
			}
			if window.Limit != nil {
				gauge(quotaLimitDesc, float64(*window.Limit), m.Model, unit)
			}
			if window.Remaining != nil {
				gauge(quotaRemainingDesc, float64(*window.Remaining), m.Model, unit)
			}
			if !window.ResetAt.IsZero() {
				gauge(quotaResetDesc, float64(window.ResetAt.UnixMilli())/1000, m.Model, unit)
			}
		}
		if m.Rest != nil {
			gauge(restingDesc, 1, m.Model, m.Rest.Cause)
			gauge(restEndDesc, float64(m.Rest.Until.UnixMilli())/1000, m.Model)
		}
	}
}
