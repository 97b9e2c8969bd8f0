package queue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/internal/input"
	"github.com/berth-scheduler/berth/resources"
)

// An Account is an app with what is charged to it. It is plain data, which encoding/json keeps whole.
type Account struct {
	App  App              `json:"app"`
	Used resources.Vector `json:"used,omitzero"`
	// Draining is set if the app's queue is one that a reload has removed.
	Draining *Draining `json:"draining,omitzero"`
}

// Accounts lists the apps in the order of submission. That is all that [RestoreUsage] needs.
func (u *Usage) Accounts() []Account {
	var list []Account
	for _, a := range slices.SortedFunc(maps.Values(u.accounts), func(a, b *account) int { return cmp.Compare(a.submission, b.submission) }) {
		app := a.App
		app.UserGroups = slices.Clone(app.UserGroups)
		list = append(list, Account{app, a.used, a.queue.Record()})
	}
	return list
}

// RestoreUsage returns a Usage that goes on from what [Usage.Accounts] listed.
// A nil tree means [Default]. Facts beat policy: a charge counts even above a
// limit, or in a queue that the tree lacks. Such a queue drains, under the settings in the account.
// The error wraps [ErrDuplicateApp], [ErrInvalid] or [resources.ErrOverflow].
func RestoreUsage(tree *Tree, accounts []Account) (*Usage, error) {
	u := NewUsage(tree)
	for _, saved := range accounts {
		if u.accounts[saved.App.ID] != nil {
			return nil, fmt.Errorf("app %s: %w", input.Quote(saved.App.ID), ErrDuplicateApp)
		}
		if _, err := u.Used(rootName).Add(saved.Used); err != nil {
			return nil, fmt.Errorf("app %s: %w", input.Quote(saved.App.ID), err)
		}
		leaf, err := u.tree.Resume(saved.App.Queue, saved.Draining)
		if err != nil {
			return nil, err
		}
		u.setUsed(u.open(saved.App, leaf), saved.Used)
	}
	return u, nil
}
