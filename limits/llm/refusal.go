package llm

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits/llm/provider"
)

// worthWaiting is the longest wait that clients are told to sit out. Some cut a longer one short and fail again, and
// some would sleep until the end of the month.
const worthWaiting = time.Minute

// errorWords is what the dialects call a status.
type errorWords struct{ openAI, anthropic, gemini, dashScope string }

func wordsFor(status int) errorWords {
	switch status {
	case http.StatusUnauthorized:
		return errorWords{"invalid_request_error", "authentication_error", "UNAUTHENTICATED", "InvalidApiKey"}
	case http.StatusForbidden:
		return errorWords{"invalid_request_error", "permission_error", "PERMISSION_DENIED", "AccessDenied"}
	case http.StatusNotFound:
		return errorWords{"invalid_request_error", "not_found_error", "NOT_FOUND", "NotFound"}
	case http.StatusRequestEntityTooLarge:
		return errorWords{"invalid_request_error", "request_too_large", "INVALID_ARGUMENT", "InvalidParameter"}
	case http.StatusTooManyRequests:
		return errorWords{"rate_limit_error", "rate_limit_error", "RESOURCE_EXHAUSTED", "Throttling.RateQuota"}
	case http.StatusServiceUnavailable:
		return errorWords{"server_error", "overloaded_error", "UNAVAILABLE", "ServiceUnavailable"}
	}
	if status < http.StatusInternalServerError {
		return errorWords{"invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT", "InvalidParameter"}
	}
	return errorWords{"server_error", "api_error", "INTERNAL", "InternalError"}
}

// Shape returns how a dialect's clients want to be refused. The gateway's own fields are there too.
func Shape(d provider.Dialect) problem.Shape {
	return func(p problem.Details, wait time.Duration, header http.Header) []byte {
		type object = map[string]any
		words, message, body := wordsFor(p.Status), p.Detail, object{"reason": p.Reason, "rule": p.Rule, "request_id": p.RequestID}
		if p.Rule != "" {
			message += " (" + string(p.Reason) + ", by " + p.Rule + ")"
		}
		if p.RetryAfter > 0 && wait <= 0 {
			wait = time.Duration(p.RetryAfter) * time.Second
		}
		switch d {
		case provider.Anthropic:
			body["type"], body["error"] = "error", object{"type": words.anthropic, "message": message}
		case provider.Gemini:
			details := []object{}
			if p.RetryAfter > 0 {
				details = append(details, object{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": strconv.FormatInt(p.RetryAfter, 10) + "s"})
			}
			body["error"] = object{"code": p.Status, "message": message, "status": words.gemini, "details": details}
		case provider.DashScope:
			body["code"], body["message"] = words.dashScope, message
		default:
			body["error"] = object{"message": message, "type": words.openAI, "param": nil, "code": openAICode(p.Reason)}
		}
		if p.RetryAfter > 0 {
			header.Set("Retry-After-Ms", strconv.FormatInt((wait+time.Millisecond-1).Milliseconds(), 10))
		}
		if p.RetryAfter > 0 || p.Status < http.StatusInternalServerError && p.Status != http.StatusRequestTimeout || p.Reason == record.ProviderKeyRefused {
			header.Set("X-Should-Retry", strconv.FormatBool(p.RetryAfter > 0 && wait <= worthWaiting))
		}
		encoded, _ := json.Marshal(body) // strings and integers always encode
		return encoded
	}
}

func openAICode(reason record.Reason) string {
	switch reason {
	case record.RateLimited, record.ConcurrencyLimited, record.ProviderThrottled:
		return "rate_limit_exceeded"
	case record.QuotaExhausted:
		return "insufficient_quota"
	case record.Unauthenticated:
		return "invalid_api_key"
	}
	return string(reason)
}

// Announce tells a caller their own tightest limits on requests and on tokens, in the headers that their client knows.
func Announce(d provider.Dialect, header http.Header, verdicts []record.Verdict, now time.Time) {
	for unit, noun := range map[record.Unit]string{record.Requests: "requests", record.InTokens: "tokens"} {
		var tightest *record.Quota
		for i := range verdicts {
			if v := &verdicts[i]; v.Unit == unit && v.Quota.Window > 0 && (tightest == nil || v.Quota.Left < tightest.Left) {
				tightest = &v.Quota
			}
		}
		if tightest == nil {
			continue
		}
		limit, left := strconv.FormatInt(tightest.Amount, 10), strconv.FormatInt(tightest.Left, 10)
		if d == provider.Anthropic {
			header.Set("Anthropic-Ratelimit-"+noun+"-Limit", limit)
			header.Set("Anthropic-Ratelimit-"+noun+"-Remaining", left)
			header.Set("Anthropic-Ratelimit-"+noun+"-Reset", now.Add(tightest.Reset+time.Second-1).UTC().Format(time.RFC3339))
			continue
		}
		header.Set("X-Ratelimit-Limit-"+noun, limit)
		header.Set("X-Ratelimit-Remaining-"+noun, left)
		header.Set("X-Ratelimit-Reset-"+noun, (tightest.Reset + time.Millisecond - 1).Truncate(time.Millisecond).String())
	}
}
