package policy

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/units"
)

func TestNoSpellingOfWhatTheServiceIsToldComesFromTheCaller(t *testing.T) {
	q := &question{Method: "GET", Path: "/admin", header: http.Header{"X-Original_uri": {"/open"}, "X.original.method": {"HEAD"}, "X-Original-Uri": {"/open"}, "X_other": {"1"}}}
	out, err := wordForwardAuth(t.Context(), "http://policy.test", q)
	if err != nil {
		t.Fatal(err)
	}
	if h := out.Header; h["X-Original_uri"] != nil || h["X.original.method"] != nil || h.Get("X-Original-Uri") != "/admin" || h["X_other"] == nil {
		t.Error(h)
	}
}

func TestAnAnswerThatSaysNoStoreIsNotKeptInEitherStyle(t *testing.T) {
	var calls atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Cache-Control", "private, no-store")
		_, _ = w.Write([]byte(`{"result": true}`))
	}))
	defer service.Close()
	asker := NewAsker(time.Now)
	defer asker.Close()
	for _, s := range []Settings{{OPA: URL(service.URL)}, {ForwardAuth: URL(service.URL)}} {
		s.Cache, s.Timeout = units.Duration(time.Hour), units.Duration(time.Minute)
		for range 2 {
			if d, _ := asker.decide(t.Context(), &Policy{Settings: s, url: service.URL}, &question{header: http.Header{}}); d.refusal != nil {
				t.Fatal(d.cause)
			}
		}
	}
	if calls.Load() != 4 {
		t.Errorf("%d calls", calls.Load())
	}
}

func TestAnEditedPolicyGetsNoneOfTheOldOnesAnswers(t *testing.T) {
	var q question
	if before := q.digest(&Policy{}); before == q.digest(&Policy{Settings: Settings{OPA: "a"}}) || before == q.digest(&Policy{tlsID: "a"}) {
		t.Error("another style, or other authorities, share the cache")
	}
}
