package sockets

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
)

// Describe returns a fixed phrase, because an error's own text can quote what the upstream sent.
func Describe(err error, otherwise string) string {
	var certificate *tls.CertificateVerificationError
	var notTLS tls.RecordHeaderError
	var network net.Error
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused"
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "connection reset"
	case errors.Is(err, syscall.ENOENT):
		return "no such socket"
	case errors.As(err, &certificate):
		return "certificate not trusted"
	case errors.As(err, &notTLS):
		return "endpoint does not speak TLS"
	case errors.As(err, &network) && network.Timeout():
		return "connection timed out"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "connection closed"
	}
	return otherwise
}
