package main

import (
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/canary/attribution"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/telemetry"
)

func (n *node) openAttribution() (err error) {
	n.attribution, err = attribution.Open(attribution.Options{
		Link: n.link, Roster: n.roster, Settings: n.started.Attribution, Now: time.Now, OnError: n.log.Throttled("attribution", time.Now),
	})
	if err == nil {
		n.closers = append(n.closers, flushing(n.attribution.Close))
	}
	return err
}

func (n *node) configureAttribution(doc *config.Document) {
	goals := map[string][]canary.Goal{}
	for name, upstream := range doc.Upstreams {
		goals[name] = upstream.Canary.Goals
	}
	n.attribution.Configure(doc.Attribution, goals)
}

// attributingReporter gives each record to attribution as well.
type attributingReporter struct {
	*telemetry.Reporter
	attribution *attribution.Service
}

// Report implements gateway.Reporter.
func (r attributingReporter) Report(rec *record.Record) {
	r.attribution.Observe(rec)
	r.Reporter.Report(rec)
}
