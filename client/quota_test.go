package client

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestARefusedOrderHoldsBackNoOtherCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quota := &Quota{URL: "http://admin.test", Client: &http.Client{Transport: &Transport{MaxAttempts: 1, Base: inMemory(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/reservations") {
				w.Header().Set("Retry-After", "30")
				w.WriteHeader(http.StatusTooManyRequests)
			}
			_, _ = w.Write([]byte("{}"))
		})}}}
		began := time.Now()
		for _, key := range []string{"acme", "other"} {
			if _, err := quota.Reserve(t.Context(), Order{Ask: Ask{Limit: "plan", Key: key}}); err == nil {
				t.Fatal("it was not refused")
			}
		}
		_, released := quota.Release(t.Context(), Reservation{Limit: "plan", ID: "earlier"})
		_, checked := quota.Check(t.Context(), Ask{Limit: "plan", Key: "acme"})
		if err := errors.Join(released, checked); err != nil || time.Since(began) > 0 {
			t.Errorf("%v after %v", err, time.Since(began))
		}
	})
}
