package retry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
)

func TestTheBudgetIsATenthOfTrafficAndAtLeastTenASecond(t *testing.T) {
	for rate, want := range map[int]int{20: 200, 100: 200, 1000: 2000} {
		var clock testkit.Clock
		var budget Budget
		retries := 0
		for range 20 * rate {
			if budget.Earn(clock.Now()); budget.Spend(clock.Now(), false) {
				retries++
			}
			clock.Advance(time.Second / time.Duration(rate))
		}
		if retries < want || retries > want*105/100 {
			t.Errorf("%d retries in 20 s of %d requests a second, want %d", retries, rate, want)
		}
	}
}

func TestBrokenConnectionsMayUseTenSecondsOfTheBudgetAtOnceButNoMoreInTheLongRun(t *testing.T) {
	var clock testkit.Clock
	var budget Budget
	for second := range 30 {
		retries, want := 0, 10
		for budget.Spend(clock.Now(), true) {
			retries++
		}
		if second == 0 {
			want = 100
		}
		if retries != want {
			t.Errorf("%d retries in second %d, want %d", retries, second, want)
		}
		clock.Advance(time.Second)
	}
}

func TestABodyIsGivenAgainOnlyOnceItIsWhole(t *testing.T) {
	r, body := Keep(httptest.NewRequest(http.MethodPut, "/", strings.NewReader("whole")))
	if _, _ = r.Body.Read(make([]byte, 2)); body.Whole() {
		t.Error("two bytes are whole")
	}
	_, _ = io.ReadAll(r.Body)
	for range 2 {
		body.Rewind(r)
		if again, _ := io.ReadAll(r.Body); string(again) != "whole" {
			t.Errorf("got %q", again)
		}
	}
	if _, large := Keep(httptest.NewRequest(http.MethodPut, "/", strings.NewReader(strings.Repeat("x", MaxBody+1)))); large != nil {
		t.Error("a large body is kept")
	}
}
