package admin

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/limits"
)

// reportedKeys is how many of a limit's keys each node reports.
const reportedKeys = 100

// Limit is a limit, with what it has lately done on all nodes.
type Limit struct {
	Name   string      `json:"name"`
	Kind   string      `json:"kind" enum:"window,bucket,quota,concurrency"`
	Amount string      `json:"amount" doc:"In words, for a caller of no tier"`
	Unit   record.Unit `json:"unit,omitempty" enum:"tokens,money,messages,bytes" doc:"Left out for requests"`
	Scope  string      `json:"scope" enum:"local,global"`
	Key    string      `json:"key" doc:"Its selectors, separated by commas"`
	// Enforced is 0 for a shadow.
	Enforced  float64 `json:"enforced" doc:"The share of keys that it refuses for, from 0 to 1"`
	Overrides int     `json:"overrides,omitempty" doc:"How many are in effect"`
	limits.Report
}

// Limits is some limits.
type Limits struct {
	Limits []Limit   `json:"limits"`
	Since  time.Time `json:"since" doc:"The start of the period that the counts cover. A node that started later has counted for less"`
	fleet.Coverage
}

// Counter is how one counter stands.
type Counter struct {
	Node      string        `json:"node,omitempty" doc:"Left out for a counter in Redis, which all nodes share"`
	Limit     int64         `json:"limit"`
	Used      int64         `json:"used" doc:"It includes what other nodes have leased, and is below zero after a top-up of more than was used"`
	RoomIn    record.Millis `json:"room_in_ms" doc:"How long until a request would be admitted"`
	EmptiesIn record.Millis `json:"empties_in_ms"`
	Alone     bool          `json:"alone,omitempty" doc:"Redis is failing, so this is the node's own share"`
}

// Usage is what one key has used of a limit.
type Usage struct {
	Limit      string      `json:"limit"`
	ID         string      `json:"id"`
	Label      string      `json:"label,omitempty"`
	Caveat     string      `json:"caveat,omitempty" doc:"Why this may not be the counter that was meant"`
	Amount     string      `json:"amount" doc:"In words, as it holds for this key now"`
	Unit       record.Unit `json:"unit,omitempty" enum:"tokens,money,messages,bytes" doc:"That of the counters, which count money in millionths. Left out for requests"`
	Overridden bool        `json:"overridden,omitempty"`
	Counters   []Counter   `json:"counters" doc:"Empty if the key is unlimited"`
	fleet.Coverage
}

// Questions is what the node answers for the rest of its fleet about its limits and upstreams.
type Questions struct {
	reports   *fleet.Question[string, map[string]limits.Report]
	usage     *fleet.Question[gateway.LimitOrder, *Counter]
	upstreams *fleet.Question[struct{}, status.Protection]
	mirrors   *fleet.Question[struct{}, map[string]gateway.MirrorCounts]
}

// NewQuestions starts answering.
func NewQuestions(roster *fleet.Roster, g *gateway.Gateway) (q Questions, err error) {
	if q.upstreams, err = fleet.NewQuestion(roster, "upstreams", func(struct{}) status.Protection { return g.Protection() }); err != nil {
		return q, err
	}
	if q.mirrors, err = fleet.NewQuestion(roster, "mirrors", func(struct{}) map[string]gateway.MirrorCounts { return g.Mirrors() }); err != nil {
		return q, err
	}
	// An empty name asks for the counts of all limits, without their keys.
	if q.reports, err = fleet.NewQuestion(roster, "limits", func(name string) map[string]limits.Report {
		reports := map[string]limits.Report{}
		for _, rule := range g.Limits() {
			switch name {
			case "":
				reports[rule.Name] = rule.Activity.Report(g.Now(), 0)
			case rule.Name:
				reports[name] = rule.Activity.Report(g.Now(), reportedKeys)
			}
		}
		return reports
	}); err != nil {
		return q, err
	}
	q.usage, err = fleet.NewQuestion(roster, "usage", func(order gateway.LimitOrder) *Counter { return counterOf(context.Background(), g, order) })
	return q, err
}

// counterOf returns nil if there is none on this node.
func counterOf(ctx context.Context, g *gateway.Gateway, order gateway.LimitOrder) *Counter {
	rule, err := g.Limit(order.Limit)
	if err != nil {
		return nil
	}
	claim, _ := g.Claim(rule, order.Subject())
	if claim.Policy == nil {
		return nil
	}
	grant, _ := g.StoreOf(rule).Do(ctx, claim, limits.Look) // a look never fails
	return &Counter{Limit: grant.Limit, Used: grant.Used, RoomIn: record.Millis(grant.Wait), EmptiesIn: record.Millis(grant.Empties), Alone: grant.Alone}
}

func (s *site) registerLimits() {
	handle(s, operation("list-limit-activity", "GET /limits", auth.Viewer, "Each limit, with its recent refusals on all nodes"),
		func(ctx context.Context, _ *struct{}) (Limits, error) {
			return s.reports(ctx, "", s.Gateway.Limits(), 0), nil
		})

	handle(s, operation("get-limit-activity", "GET /limits/{name}", auth.Viewer, "One limit, with the keys that it has refused most"),
		func(ctx context.Context, in *struct {
			LimitParams
			Top int `query:"top" minimum:"0" maximum:"100" default:"20"`
		}) (Limits, error) {
			rule, err := s.limit(in.Name)
			if err != nil {
				return Limits{}, err
			}
			return s.reports(ctx, in.Name, limits.Rules{rule}, in.Top), nil
		})

	handle(s, operation("get-usage", "GET /limits/{name}/usage", auth.Viewer, "What one key has used"),
		func(ctx context.Context, in *struct {
			LimitParams
			KeyParams
		}) (Usage, error) {
			key, err := s.limitKey(in.Name, in.KeyParams)
			if err != nil {
				return Usage{}, err
			}
			return s.usage(ctx, key), nil
		})
	s.registerLimitActions()
	s.registerQuota()
}

func (s *site) limit(name string) (*limits.Rule, error) {
	rule, err := s.Gateway.Limit(name)
	if err != nil {
		return nil, newProblem(http.StatusNotFound, "", err.Error())
	}
	return rule, nil
}

func (s *site) reports(ctx context.Context, name string, rules limits.Rules, keys int) Limits {
	answers, coverage := s.Questions.reports.Ask(ctx, name)
	all := Limits{Limits: []Limit{}, Since: s.countedSince(limits.ReportedSince), Coverage: coverage}
	items := s.Overlay.Items()
	for _, rule := range rules {
		var reports []limits.Report
		for _, answer := range answers {
			reports = append(reports, answer[rule.Name])
		}
		limit := Limit{
			Name: rule.Name, Kind: rule.Policy.Kind.String(), Amount: rule.Policy.String(), Unit: rule.Policy.Unit, Scope: "local", Key: rule.Key.String(),
			Enforced: rule.Enforced(), Report: limits.Merge(reports, keys),
		}
		if rule.HasOneCounter() {
			limit.Keys = limit.Keys[:0]
		}
		for _, item := range items {
			if of, _, _ := strings.Cut(item.Name, ":"); item.Kind == gateway.OverrideKind && of == rule.Name {
				limit.Overrides++
			}
		}
		if rule.Scope == limits.Global {
			limit.Scope = string(limits.Global)
		}
		all.Limits = append(all.Limits, limit)
	}
	return all
}

// countedSince returns the start of what reports cover, or that of the oldest node if it is later.
func (s *site) countedSince(reported func(now time.Time) time.Time) time.Time {
	now := s.Gateway.Now()
	oldest := now
	for _, m := range s.Roster.Members() {
		if !m.Silent && m.StartedAt.Before(oldest) {
			oldest = m.StartedAt
		}
	}
	return slices.MaxFunc([]time.Time{reported(now), oldest.UTC()}, time.Time.Compare)
}

func (s *site) usage(ctx context.Context, key limitKey) Usage {
	rule, subject := key.rule, key.Subject
	order := gateway.OrderFor(rule, subject)
	claim, overridden := s.Gateway.Claim(rule, subject)
	usage := Usage{Limit: rule.Name, ID: subject.ID(), Label: subject.Label, Caveat: key.caveat, Amount: "unlimited", Unit: rule.Policy.Unit, Overridden: overridden, Counters: []Counter{}}
	if usage.Nodes = 1; claim.Policy == nil {
		return usage
	}
	usage.Amount = claim.Policy.String()
	if own := counterOf(ctx, s.Gateway, order); s.Gateway.Shared(rule) && own != nil && !own.Alone {
		usage.Counters = append(usage.Counters, *own)
		return usage
	}
	var answers map[string]*Counter
	answers, usage.Coverage = s.Questions.usage.Ask(ctx, order)
	for _, node := range slices.Sorted(maps.Keys(answers)) {
		if counter := answers[node]; counter != nil {
			counter.Node = node
			usage.Counters = append(usage.Counters, *counter)
		}
	}
	return usage
}
