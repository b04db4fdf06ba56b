// Example prints a fleet's exposures and conversions as CSV, from the oldest that NATS keeps, until it is interrupted.
// It is a start for loading them into a warehouse, and uses nothing of Tidegate but the documented events.
//
//	go run ./canary/attribution/example -nats nats://127.0.0.1:4222
package main

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"flag"
	"io"
	"log"
	"os"
	"os/signal"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type event struct {
	Data struct {
		Exposures []struct {
			Upstream, Experiment string
			Release, Group       struct{ Name string }
			Users                []struct {
				User string
				Time int64
			}
		}
		Conversions []struct {
			Goal, User, Request, Key string
			Upstreams                []string
			Value                    float64
			Time                     int64
		}
		Requests []struct{ Request, User string }
	}
}

var columns = []string{"kind", "time", "upstream", "user", "release", "experiment", "group", "goal", "value", "key", "request"}

func (e event) rows() (rows [][]string) {
	at := func(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.RFC3339Nano) }
	for _, arm := range e.Data.Exposures {
		for _, u := range arm.Users {
			rows = append(rows, []string{"exposure", at(u.Time), arm.Upstream, u.User, arm.Release.Name, arm.Experiment, arm.Group.Name, "", "", "", ""})
		}
	}
	for _, c := range e.Data.Conversions {
		for _, upstream := range c.Upstreams {
			rows = append(rows, []string{"conversion", at(c.Time), upstream, c.User, "", "", "", c.Goal, strconv.FormatFloat(c.Value, 'f', -1, 64), c.Key, c.Request})
		}
	}
	for _, r := range e.Data.Requests {
		rows = append(rows, []string{"request", "", "", r.User, "", "", "", "", "", "", r.Request})
	}
	return rows
}

func follow(ctx context.Context, url, fleet string, to io.Writer) error {
	conn, err := nats.Connect(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	// A loader that must go on where it stopped would use a durable consumer, and acknowledge what it has written.
	consumer, err := js.OrderedConsumer(ctx, fleet+"_attribution_events", jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for out, rows := csv.NewWriter(to), [][]string{columns}; ; {
		if err := out.WriteAll(rows); err != nil {
			return err
		}
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		var e event
		if err := json.Unmarshal(message.Data(), &e); err != nil {
			return err
		}
		rows = e.rows()
	}
}

func main() {
	url, fleet := flag.String("nats", nats.DefaultURL, "the NATS server"), flag.String("fleet", "tidegate", "the fleet's name")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := follow(ctx, *url, *fleet, os.Stdout)
	interrupted := ctx.Err() != nil
	if stop(); !interrupted {
		log.Fatal(err)
	}
}
