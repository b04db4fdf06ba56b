package grpclimit

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/internal/service"
)

type call struct {
	*service.Pass
	// messages is nil if no limit counts them.
	messages *limits.Stream
}

// admit takes a message that is not a protocol buffer to have no bytes.
func (c *call) admit(way limits.Direction, message any) *gate.Refusal {
	if c.messages == nil {
		return nil
	}
	sized, _ := message.(proto.Message)
	if older, ok := message.(protoadapt.MessageV1); ok && sized == nil {
		sized = protoadapt.MessageV2Of(older) // as gRPC's own codec does
	}
	return c.messages.Admit(c.Context, way, int64(proto.Size(sized)))
}

// meteredStream fails in both directions once a message has been refused.
type meteredStream struct {
	grpc.ServerStream
	call    *call
	refusal atomic.Pointer[gate.Refusal]
}

func (s *meteredStream) Context() context.Context { return s.call.Context }

func (s *meteredStream) SendMsg(message any) error {
	if err := s.pass(limits.Out, message); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}

func (s *meteredStream) RecvMsg(message any) error {
	if err := s.failure(); err != nil {
		return err
	}
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return s.pass(limits.In, message)
}

func (s *meteredStream) pass(way limits.Direction, message any) error {
	if s.refusal.Load() == nil {
		s.refusal.CompareAndSwap(nil, s.call.admit(way, message))
	}
	return s.failure()
}

func (s *meteredStream) failure() error {
	refusal := s.refusal.Load()
	if refusal == nil {
		return nil
	}
	code, message, _ := problem.Status(*refusal)
	return status.Error(code, message)
}
