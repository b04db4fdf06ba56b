package gate

import (
	"bytes"
	"context"
	"net"
	"time"
)

type connKey struct{}

// WithConn returns a context for the requests of a connection.
func WithConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// Conn returns what WithConn was given, or nil.
func Conn(ctx context.Context) net.Conn {
	conn, _ := ctx.Value(connKey{}).(net.Conn)
	return conn
}

// LastRead returns when bytes last arrived on a request's connection, or the zero time if that does not say.
func LastRead(ctx context.Context) time.Time {
	if conn, ok := Conn(ctx).(interface{ LastRead() time.Time }); ok {
		return conn.LastRead()
	}
	return time.Time{}
}

// Arrived is the body of a request that has come whole, so that reading it never waits.
type Arrived struct {
	bytes.Reader
	// Whole must not be changed.
	Whole []byte
}

// NewArrived returns one that has not been read.
func NewArrived(whole []byte) *Arrived {
	a := &Arrived{Whole: whole}
	a.Reset(whole)
	return a
}

// Close does nothing.
func (*Arrived) Close() error { return nil }
