package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/canary/attribution"
	"github.com/tidegate/tidegate/internal/broker/brokertest"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/record"
)

func TestTheExampleReadsWhatANodeWrites(t *testing.T) {
	link := brokertest.Start(t).Link("a")
	roster, err := fleet.NewRoster(link)
	if err != nil {
		t.Fatal(err)
	}
	service, err := attribution.Open(attribution.Options{Link: link, Roster: roster, Now: time.Now, OnError: func(error) {}})
	if err != nil {
		t.Fatal(err)
	}
	service.Configure(attribution.Settings{}, map[string][]canary.Goal{"shop": {{Name: "purchase"}}})
	service.Observe(&record.Record{
		Start: time.Now(), Upstream: "shop", Attempts: []record.Attempt{{Status: 201}}, Conversions: []record.Conversion{{Goal: "purchase", Value: 9.5}},
		Assignment: record.Assignment{
			Release: "v2", Split: &record.Split{Control: "v1", Shares: map[string]float64{"v1": 0.5, "v2": 0.5}}, User: record.User{Key: canary.UserKey("alice"), Known: true},
		},
	})
	service.Close(t.Context())

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	printed, out := io.Pipe()
	defer printed.Close()
	go func() {
		out.CloseWithError(errors.Join(follow(ctx, link.Conn.ConnectedUrl(), link.Fleet, out), io.EOF))
	}()
	var rows [][]string
	for lines := bufio.NewScanner(printed); len(rows) < 3 && lines.Scan(); {
		rows = append(rows, strings.Split(lines.Text(), ","))
	}
	if len(rows) < 3 || rows[1][4] != "v2" || rows[2][8] != "9.5" || len(rows[1][3]) != 16 || rows[1][3] != rows[2][3] {
		t.Errorf("want an exposure to v2 and the same user's conversion, got %q", rows)
	}
}
