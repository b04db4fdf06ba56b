package gate

import (
	"context"
	"net"
	"time"
)

type connKey struct{}

// WithConn returns a context for the requests of a connection.
func WithConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// LastRead returns when bytes last arrived on a request's connection, or the zero time if that does not say.
func LastRead(ctx context.Context) time.Time {
	if conn, ok := ctx.Value(connKey{}).(interface{ LastRead() time.Time }); ok {
		return conn.LastRead()
	}
	return time.Time{}
}
