package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/sse"

	"github.com/tidegate/tidegate/internal/auth"
)

// maxStreams leaves most of the listener's connections to other calls.
const maxStreams = 48

var errRevoked = errors.New("the token is no longer valid")

// stream registers a call that answers with server-sent events. events has an example of each, by its name. send
// takes one of those, or nil to keep the connection alive, and fails once the caller has left or lost their token.
func stream[In any](s *site, op huma.Operation, events map[string]any, run func(ctx context.Context, in *In, send func(event any) error)) {
	op.Middlewares = append(op.Middlewares, func(ctx huma.Context, next func(huma.Context)) {
		select {
		case s.streams <- struct{}{}:
			defer func() { <-s.streams }()
			ctx.SetHeader("X-Accel-Buffering", "no")
			next(ctx)
		default:
			refuseCall(ctx, newProblem(http.StatusServiceUnavailable, "", "The node has all the streams that it takes."))
		}
	})
	sse.Register(s.api, op, events, func(ctx context.Context, in *In, sender sse.Sender) {
		send := func(event any) error {
			if operator, known := s.Node.Access().Operators.Identify(sessionOf(ctx).authorization); !known || !operator.Role.Includes(auth.Viewer) {
				return errRevoked
			}
			if event == nil {
				return sender.Comment("alive")
			}
			return sender.Data(event)
		}
		run(ctx, in, send)
	})
}
