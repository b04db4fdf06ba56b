package dialect

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"
	"unicode/utf8"
)

func isLineOfJSON(data []byte) bool {
	return json.Valid(data) && utf8.Valid(data) && !bytes.ContainsAny(data, "\r\n")
}

func FuzzRequest(f *testing.F) {
	for _, members := range []string{withUsage, toolConversation, instructed, pictures, twoTools + `,"tool_choice":"required"`, "\"stop\":\"\xff\\ud800\""} {
		f.Add([]byte(chat(members)))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for name, to := range translators {
			call, err := to(body, testOptions)
			if refusal, refused := errors.AsType[*Refusal](err); refused {
				if len(refusal.Message) > 512 {
					t.Errorf("%s: a long refusal: %s", name, refusal.Message)
				}
			} else if err != nil || !isLineOfJSON(call.Body) {
				t.Errorf("%s: got %v, %v", name, call, err)
			}
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add(200, anthropicTools)
	f.Add(200, dashScopeTools)
	f.Add(200, `{"type":"message","content":[{"type":"tool_use","input":{`+"\n"+`}}],"output":{"text":"`+"\xff"+`"}}`)
	f.Add(429, `{"code":"Throttling","error":{"type":"a","message":"b"}}`)
	f.Fuzz(func(t *testing.T, status int, input string) {
		for name, to := range translators {
			call := mustTranslate(t, to, chat(withUsage))
			if _, body := call.NewReply().Whole(status, []byte(input)); !isLineOfJSON(body) {
				t.Errorf("%s: the whole reply is %q", name, body)
			}
			payloads := play(call.NewReply(), input)
			for i, payload := range payloads {
				done := string(payload) == "[DONE]"
				ends := done || bytes.HasPrefix(payload, []byte(`{"error":`))
				if !done && !isLineOfJSON(payload) || ends != (i == len(payloads)-1) {
					t.Errorf("%s: payload %d of %d is %q", name, i, len(payloads), payload)
				}
			}
		}
	})
}
