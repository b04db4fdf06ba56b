package record

import "net/http"

// likeHTTP is by gRPC's numbers. A deadline is the caller's own choice, so one that passes is like their leaving.
var likeHTTP = map[int]int{
	1: StatusClientLeft, 4: StatusClientLeft, // CANCELLED, DEADLINE_EXCEEDED
	2: http.StatusInternalServerError, 13: http.StatusInternalServerError, 15: http.StatusInternalServerError, // UNKNOWN, INTERNAL, DATA_LOSS
	8:  http.StatusTooManyRequests,    // RESOURCE_EXHAUSTED
	14: http.StatusServiceUnavailable, // UNAVAILABLE
}

// LikeHTTP returns the status that says of an upstream what a gRPC status does. For OK that is the reply's own.
func LikeHTTP(code, status int) int {
	if like, listed := likeHTTP[code]; listed {
		return like
	} else if code != 0 {
		return http.StatusBadRequest
	}
	return status
}
