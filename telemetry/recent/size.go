package recent

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/tidegate/tidegate/internal/record"
)

// callersText returns the fields that may come from the request.
func callersText(rec *record.Record) [8]*string {
	return [...]*string{&rec.RequestID, &rec.Protocol, &rec.Scheme, &rec.Method, &rec.Host, &rec.Path, &rec.Consumer, &rec.Tier}
}

// detach leaves a record holding on to nothing of the request, and without the text that is never shown. A record's
// path is part of the request's line, so keeping it would also keep a query of any length.
func detach(own *record.Record) {
	own.TraceState, own.Groups, own.User = "", slices.Clone(own.Groups), record.User{}
	for i := range own.Attempts {
		own.Attempts[i].Path = ""
	}
	var text strings.Builder
	text.Grow(textSize(own))
	move := func(field *string) {
		text.WriteString(*field)
		*field = text.String()[text.Len()-len(*field):]
	}
	for _, field := range callersText(own) {
		move(field)
	}
	for i := range own.Groups {
		move(&own.Groups[i])
	}
	if own.LLM != nil {
		own.LLM = new(*own.LLM)
		own.LLM.Model = strings.Clone(own.LLM.Model)
	}
}

func textSize(rec *record.Record) (size int) {
	for _, field := range callersText(rec) {
		size += len(*field)
	}
	for _, group := range rec.Groups {
		size += len(group)
	}
	return size
}

// sizeOf returns the most that a detached record takes of the heap, with its place in a line.
func sizeOf(rec *record.Record) int {
	size := int(unsafe.Sizeof(*rec)+3*unsafe.Sizeof(kept{})) + textSize(rec) + cap(rec.Groups)*int(unsafe.Sizeof("")) +
		cap(rec.Verdicts)*int(unsafe.Sizeof(record.Verdict{})) + (cap(rec.Attempts)+min(1, len(rec.Attempts)/2))*int(unsafe.Sizeof(record.Attempt{})) +
		cap(rec.ABGroups)*int(unsafe.Sizeof(record.ABGroup{})) + cap(rec.Conversions)*int(unsafe.Sizeof(record.Conversion{}))
	for i := range rec.Attempts {
		size += len(rec.Attempts[i].Endpoint)
	}
	if rec.LLM != nil {
		size += int(unsafe.Sizeof(*rec.LLM)+unsafe.Sizeof(*rec.LLM.Spend)) + len(rec.LLM.Model)
	}
	return size + size/8 // the allocator rounds up
}
