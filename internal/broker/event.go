package broker

import (
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
)

// Event is a CloudEvent in structured mode.
type Event[Data any] struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	// Serial rises with each of a node's events that it may send more than once.
	Serial uint32 `json:"serial,omitempty"`
	Data   Data   `json:"data"`
}

// NewEvent returns one from this node, with a new ID. The topic follows "tidegate." in the type, and
// "FLEET.events." in the subject.
func (l *Link) NewEvent(topic string, at time.Time, data any) Event[any] {
	return Event[any]{
		SpecVersion: "1.0", ID: uuid.NewString(), Source: "/" + l.Fleet + "/nodes/" + l.Node, Type: "tidegate." + topic,
		Time: at.UTC(), DataContentType: "application/json", Data: data,
	}
}

// EventHeader is that of the message that carries an event. A stream drops a repeat of the ID.
func EventHeader(id string) nats.Header {
	return nats.Header{"Content-Type": {"application/cloudevents+json"}, nats.MsgIdHdr: {id}}
}
