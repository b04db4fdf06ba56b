package client

import (
	"context"
	"net/http"
	"slices"
)

const (
	requestIDHeader   = "X-Request-Id"
	reasonHeader      = "X-Tidegate-Reason"
	reservationHeader = "X-Tidegate-Reservation"
)

// passedOn is the headers that keep a chain of calls in one trace, and on one release.
var passedOn = []string{requestIDHeader, "Traceparent", "Tracestate", "Baggage", "X-Release-Tag"}

type carriedKey struct{}

func carried(ctx context.Context) http.Header {
	if header, ok := ctx.Value(carriedKey{}).(http.Header); ok {
		return header.Clone()
	}
	return http.Header{}
}

// WithIncoming returns a context whose requests carry on the request id, the trace, the baggage and the release tag of one
// that the program is serving. A request's own header wins, so a tracer further out can still start its own span.
func WithIncoming(ctx context.Context, incoming http.Header) context.Context {
	header := carried(ctx)
	for _, name := range passedOn {
		if values := incoming[name]; values != nil {
			header[name] = slices.Clone(values)
		}
	}
	return context.WithValue(ctx, carriedKey{}, header)
}

// WithReservation returns a context whose requests are paid from a reservation, for as long as it lasts. It adds to any that
// the context has for other limits.
func WithReservation(ctx context.Context, reservation Reservation) context.Context {
	header := carried(ctx)
	header.Add(reservationHeader, reservation.ID)
	return context.WithValue(ctx, carriedKey{}, header)
}

func propagate(ctx context.Context, header http.Header) {
	traced := header["Traceparent"] != nil
	for name, values := range carried(ctx) {
		// A trace's state belongs with its own parent.
		if header[name] == nil && (name != "Tracestate" || !traced) {
			header[name] = values
		}
	}
}
