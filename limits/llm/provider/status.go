package provider

import (
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/status"
)

// Status describes the accounts, in the order in which they were given.
func (a *Accounts) Status(now time.Time) []status.Account {
	accounts := make([]status.Account, len(a.members))
	for i, member := range a.members {
		account := status.Account{Label: member.Label, Endpoint: member.Endpoint}
		a.mu.Lock()
		account.InFlight = member.inFlight
		for _, m := range member.models {
			account.Models = append(account.Models, m.status(now))
		}
		a.mu.Unlock()
		slices.SortFunc(account.Models, func(x, y status.AccountModel) int { return strings.Compare(x.Model, y.Model) })
		accounts[i] = account
	}
	return accounts
}

func (m *model) status(now time.Time) status.AccountModel {
	s := status.AccountModel{Model: m.name, InFlight: m.inFlight, Requests: m.requests.status(), Tokens: m.tokens.status()}
	if now.Before(m.rest.until) {
		s.Rest = &status.AccountRest{Cause: m.rest.cause.String(), Until: m.rest.until}
	}
	return s
}

func (g *gauge) status() *status.QuotaWindow {
	w := g.window
	if !w.known() {
		return nil
	}
	s := &status.QuotaWindow{ReadAt: g.readAt}
	if w.HasLimit {
		s.Limit = &w.Limit
	}
	if w.HasRemaining {
		s.Remaining = &w.Remaining
	}
	if w.HasReset {
		s.ResetAt = g.readAt.Add(w.Reset)
	}
	return s
}
