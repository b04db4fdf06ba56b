package proxy

import (
	"net/http"
	"testing"
	"time"
)

func TestOnlySoManyLargeRepliesToPatientCallersGetAWideBuffer(t *testing.T) {
	forwarder := NewStandard(1)
	buffersFor := func(length int64, version int, idle time.Duration) replyBuffers {
		return replyBuffers{&exchange{proxy: forwarder, length: length, in: &http.Request{ProtoMajor: version}, call: &Call{IdleTimeout: idle}}}
	}
	for name, b := range map[string]replyBuffers{
		"a stream": buffersFor(-1, 1, time.Hour), "a small reply": buffersFor(1000, 1, time.Hour),
		"HTTP/2": buffersFor(1<<30, 2, time.Hour), "a short idle_timeout": buffersFor(1<<30, 1, time.Second),
	} {
		if size := len(b.Get()); size != copyBufferSize {
			t.Errorf("%s got %d bytes", name, size)
		}
	}
	large := buffersFor(1<<30, 1, time.Hour)
	var last []byte
	for range maxWide {
		last = large.Get()
	}
	beyond := large.Get()
	large.Put(last)
	if again := large.Get(); len(last) != wideBufferSize || len(beyond) != copyBufferSize || len(again) != wideBufferSize {
		t.Errorf("the last got %d bytes, the next %d, and one after a return %d", len(last), len(beyond), len(again))
	}
}
