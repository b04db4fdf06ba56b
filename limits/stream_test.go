package limits

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

// onStreams returns what opens a stream, in the time of a synctest bubble.
func onStreams(t *testing.T, limits string) func(lines ...string) *Stream {
	rules, err := load(limits)
	if err != nil {
		t.Fatal(err)
	}
	table := NewTable(DefaultMaxKeys, time.Now)
	counting, opened := &Counting{Local: table, Global: table, Now: time.Now}, 0
	return func(lines ...string) *Stream {
		req := from(lines...)
		opened++
		req.Record.Start = time.Unix(0, int64(opened))
		stream, refusal := counting.OpenStream(req, rules.InOrder())
		if refusal != nil {
			t.Fatal(refusal)
		}
		return stream
	}
}

func passing(ctx context.Context, s *Stream, way Direction, size int64, most int) (n int) {
	for n < most && s.Admit(ctx, way, size) == nil {
		n++
	}
	return n
}

func TestMessagesAreCountedByStreamKeyAndDirection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := onStreams(t, `
each: { unit: messages, key: stream, direction: in, rate: 3/m }
shared: { unit: bytes, key: consumer, rate: 100/m }
`)
		first, second := open("Consumer: a"), open("Consumer: a")
		// The refused fourth message of each must take nothing from the shared bytes.
		got := [...]int{passing(t.Context(), first, In, 10, 99), passing(t.Context(), second, In, 10, 99), passing(t.Context(), first, Out, 10, 99), passing(t.Context(), open("Consumer: b"), Out, 10, 99)}
		if got != [...]int{3, 3, 4, 10} {
			t.Errorf("passed %v", got)
		}
		if refusal := second.Admit(t.Context(), Out, 101); refusal.Reason != record.CostTooHigh {
			t.Errorf("%+v", refusal)
		}
		if refusal := first.Admit(t.Context(), In, 0); refusal.Reason != record.RateLimited || refusal.RetryAfter != time.Minute {
			t.Errorf("%+v", refusal)
		}
		req := from()
		first.Close(req)
		if v := req.Record.Verdicts; len(v) != 2 || v[0].Outcome != record.Refused || v[1].Outcome != record.Refused || v[1].Unit != record.InBytes {
			t.Errorf("%+v", v)
		}
	})
}

func TestWithWaitAStreamIsPacedWhateverTheSizeOfItsMessages(t *testing.T) {
	for limit, size := range map[string]int64{
		"{ unit: messages, rate: 2/s, wait: 1s }":                   1,
		"{ unit: bytes, rate: 2000/s, wait: 200ms }":                1000,
		"{ unit: bytes, rate: 2000000/s, burst: 100, wait: 100ms }": 1_000_000,
	} {
		synctest.Test(t, func(t *testing.T) {
			stream, began := onStreams(t, "paced: "+limit)(), time.Now()
			if n, took := passing(t.Context(), stream, Out, size, 20), time.Since(began); n != 20 || took < 9400*time.Millisecond || took > 10*time.Second {
				t.Errorf("%s: %d messages in %v", limit, n, took)
			}
		})
	}
}

func TestAMessageThatIsHeldBackEndsWithItsCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		if refusal := onStreams(t, "paced: { unit: bytes, rate: 10/s, wait: 1s }")().Admit(ctx, In, 1<<32); refusal == nil || time.Since(began) != time.Second {
			t.Errorf("%+v after %v", refusal, time.Since(began))
		}
	})
}

func TestAShadowHoldsNoMessageBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream, began, req := onStreams(t, "next: { unit: bytes, rate: 10/s, wait: 1s, mode: shadow }")(), time.Now(), from()
		n := passing(t.Context(), stream, In, 8, 50)
		if stream.Close(req); n != 50 || time.Since(began) > 0 || req.Record.Verdicts[0].Outcome != record.WouldRefuse {
			t.Errorf("%d in %v: %+v", n, time.Since(began), req.Record.Verdicts)
		}
	})
}
