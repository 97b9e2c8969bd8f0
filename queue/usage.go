package queue

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/internal/admit"
	"github.com/berth-scheduler/berth/internal/input"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/resources"
)

// The errors of a [Usage], for use with [errors.Is].
var (
	ErrUnknownApp   = errors.New("no such app")
	ErrDuplicateApp = errors.New("app exists already")
	ErrOverQuota    = errors.New("over quota")
)

// QuotaError says which quota refuses a charge. It wraps [ErrOverQuota].
type QuotaError struct {
	Quota Quota `json:"quota"`
	// Short is how much must be released first. It is zero if the charge would
	// start one app more than Quota.MaxApps.
	Short resources.Vector `json:"short,omitzero"`
}

func (e *QuotaError) Error() string {
	if e.Short.IsZero() {
		return fmt.Sprintf("%v is at its limit on running apps, %d", e.Quota, e.Quota.MaxApps)
	}
	return fmt.Sprintf("%v is short of %v under its limit of %v", e.Quota, e.Short, e.Quota.Max)
}

// Unwrap returns [ErrOverQuota].
func (e *QuotaError) Unwrap() error { return ErrOverQuota }

// App says where the charges of one app go.
type App struct {
	ID         string   `json:"id"`
	Queue      string   `json:"queue,omitzero"` // a path, as for [Tree.Leaf]
	User       string   `json:"user,omitzero"`
	UserGroups []string `json:"userGroups,omitempty"`
}

// Usage accounts for what apps use, for a program that wants quotas and fair
// shares without nodes. An app counts as running while anything is charged to
// it. A call that returns an error changes nothing.
//
// The zero Usage has the [Default] tree. A Usage is not safe for concurrent use.
type Usage struct {
	tree      *Tree
	accounts  map[string]*account
	pools     map[poolKey]pool // only those with a running app
	submitted int
}

type account struct {
	App
	submission int
	queue      *Queue
	quotas     []Quota
	used       resources.Vector
}

type poolKey struct {
	queue string
	kind  QuotaKind
	name  string
}

func (q Quota) key() poolKey { return poolKey{q.Queue, q.Kind, q.Name} }

type pool struct {
	used    resources.Vector
	running int
}

// NewUsage returns a Usage with no apps. A nil tree means [Default].
func NewUsage(tree *Tree) *Usage {
	u := new(Usage)
	u.reload(tree)
	return u
}

// SetQueues replaces the tree in one step, or refuses nil with [ErrInvalid]. Every app keeps
// its charges, even above a lowered limit. A queue that is gone drains: its
// apps go on as before, and it takes no new ones.
func (u *Usage) SetQueues(tree *Tree) error {
	if tree == nil {
		return invalid(rootName, "", "tree: it is nil")
	}
	u.reload(tree)
	return nil
}

// Queues returns the tree.
func (u *Usage) Queues() *Tree {
	if u.tree == nil {
		u.reload(nil)
	}
	return u.tree
}

func (u *Usage) reload(tree *Tree) {
	if tree == nil {
		tree = Default()
	}
	u.tree, u.pools = tree, map[poolKey]pool{}
	if u.accounts == nil {
		u.accounts = map[string]*account{}
	}
	for _, a := range u.accounts {
		used := a.used
		a.used = resources.Vector{}
		a.moveTo(tree.Retain(a.queue.path, a.queue))
		u.setUsed(a, used)
	}
}

func (a *account) moveTo(q *Queue) { a.queue, a.quotas = q, q.Quotas(a.User, a.UserGroups) }

// Submit adds an app, with nothing charged. It fails as [Tree.Leaf] does, or
// with [ErrDuplicateApp], or with [ErrInvalid] for a name that is not UTF-8 or has more than 1,024 bytes.
func (u *Usage) Submit(app App) error {
	if err := cmp.Or(input.Text("its id", app.ID), input.Text("its user", app.User), input.Texts("user's groups", app.UserGroups)); err != nil {
		return fmt.Errorf("app %s: %w: %w", input.Quote(app.ID), ErrInvalid, err)
	}
	if u.accounts[app.ID] != nil {
		return fmt.Errorf("app %s: %w", input.Quote(app.ID), ErrDuplicateApp)
	}
	leaf, err := u.Queues().Leaf(app.Queue)
	if err != nil {
		return err
	}
	u.open(app, leaf)
	return nil
}

func (u *Usage) open(app App, leaf *Queue) *account {
	app.UserGroups = slices.Clone(app.UserGroups)
	u.submitted++
	a := &account{App: app, submission: u.submitted}
	a.moveTo(leaf)
	u.accounts[app.ID] = a
	return a
}

// RemoveApp releases all that is charged to an app, and forgets it.
func (u *Usage) RemoveApp(app string) error {
	a, err := u.account(app)
	if err != nil {
		return err
	}
	u.setUsed(a, resources.Vector{})
	delete(u.accounts, app)
	return nil
}

// Charge adds to what an app uses, if all its quotas allow that. Otherwise it
// returns a [*QuotaError] for the one nearest the leaf that does not.
func (u *Usage) Charge(app string, amount resources.Vector) error {
	a, err := u.account(app)
	if err != nil {
		return err
	}
	if err := u.allows(a, amount); err != nil {
		return err
	}
	used, _ := a.used.Add(amount) // allows has added it to a larger sum
	u.setUsed(a, used)
	return nil
}

func (u *Usage) allows(a *account, amount resources.Vector) error {
	for _, quota := range a.quotas {
		p := u.pools[quota.key()]
		if _, err := p.used.Add(amount); err != nil {
			return err
		}
		var over []resources.Amount
		for bound := range quota.Max.All() {
			name := bound.Name()
			used, asked := units.Raw(p.used.Get(name)), units.Raw(amount.Get(name))
			if asked > admit.Room(units.Raw(bound), used) {
				over = append(over, units.Amount(name, used+asked-units.Raw(bound)))
			}
		}
		starts := a.used.IsZero() && !amount.IsZero()
		if len(over) > 0 || !admit.App(quota.MaxApps, p.running, !starts) {
			short, _ := resources.New(over...) // sound amounts with distinct names
			return &QuotaError{quota, short}
		}
	}
	return nil
}

// Release subtracts from what an app uses. More than it was charged is
// [resources.ErrNegative].
func (u *Usage) Release(app string, amount resources.Vector) error {
	a, err := u.account(app)
	if err != nil {
		return err
	}
	used, err := a.used.Sub(amount)
	if err != nil {
		return fmt.Errorf("app %s releases more than it uses: %w", input.Quote(app), err)
	}
	u.setUsed(a, used)
	return nil
}

// setUsed cannot overflow: no pool exceeds the root's, which allows has checked.
func (u *Usage) setUsed(a *account, used resources.Vector) {
	for _, quota := range a.quotas {
		p := u.pools[quota.key()]
		p.used, _ = p.used.Excess(a.used).Add(used)
		if !a.used.IsZero() {
			p.running--
		}
		if !used.IsZero() {
			p.running++
		}
		if p.running == 0 {
			delete(u.pools, quota.key())
		} else {
			u.pools[quota.key()] = p
		}
	}
	a.used = used
}

func (u *Usage) account(app string) (*account, error) {
	a := u.accounts[app]
	if a == nil {
		return nil, fmt.Errorf("app %s: %w", input.Quote(app), ErrUnknownApp)
	}
	return a, nil
}

// Used returns what is charged to the queue with this path and to all beneath it.
func (u *Usage) Used(path string) resources.Vector {
	return u.pools[poolKey{queue: path, kind: QueueQuota}].used
}

// UsedBy returns what is charged to one of the pools that [Queue.Quotas] lists, such as a user's.
func (u *Usage) UsedBy(quota Quota) resources.Vector { return u.pools[quota.key()].used }

// Queue returns the queue that an app is in, which may be draining.
func (u *Usage) Queue(app string) (*Queue, error) {
	a, err := u.account(app)
	if err != nil {
		return nil, err
	}
	return a.queue, nil
}

// Headroom returns how much more an app may be charged: for each resource, the
// least that any of its quotas has left. It ignores limits on running apps.
func (u *Usage) Headroom(app string) (resources.Limit, error) {
	a, err := u.account(app)
	if err != nil {
		return resources.Limit{}, err
	}
	var headroom resources.Limit
	for _, quota := range a.quotas {
		left := quota.Max.Vector().Excess(u.pools[quota.key()].used)
		var bounds []resources.Amount
		for bound := range quota.Max.All() {
			bounds = append(bounds, left.Get(bound.Name()))
		}
		limit, _ := resources.NewLimit(bounds...) // sound amounts with distinct names
		headroom = headroom.Min(limit)
	}
	return headroom, nil
}
