package provider

import "testing"

func TestOnlyAnErrorOfTheProvidersOwnIsItsFault(t *testing.T) {
	for body, want := range map[string]bool{
		`{"type":"error","error":{"type":"overloaded_error"}}`:              true,
		`{"type":"error","error":{"type":"api_error","message":"invalid"}}`: true,
		`{"error":{"code":502}}`:                                    true,
		`{"error":"it broke"}`:                                      true,
		`{"code":"InternalError"}`:                                  true,
		`{"type":"error","error":{"type":"invalid_request_error"}}`: false,
		`{"type":"response.failed","response":{"error":{"code":"context_length_exceeded"}}}`: false,
		`{"error":{"code":"rate_limit_exceeded","message":"Request too large"}}`:             false,
		`{"error":{"code":400}}`:          false,
		`{"code":"DataInspectionFailed"}`: false,
	} {
		if got := Of("openai").AtFault([]byte(body)); got != want {
			t.Errorf("%s: got %v", body, got)
		}
	}
}
