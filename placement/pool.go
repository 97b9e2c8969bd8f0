package placement

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// A Pool is what one quota is charged to: a queue, or a user or group within a
// queue. It is immutable. A reload of the queues replaces every Pool.
type Pool struct {
	quota     queue.Quota
	queue     *queue.Queue
	parent    *Pool // of a queue's pool
	slot      int
	limit     []term
	guarantee []term // of a queue
	// base is what a queue's share is measured against. Where it is zero, the cluster is; where it is negative, nothing.
	base      sparse
	baseTerms []term
	unlent    []term
	// towardsLenders are the children at or beneath which a queue has something unlent.
	towardsLenders []*Pool
	leadsToLender  bool
}

// Quota returns whose pool it is, with its limits.
func (p *Pool) Quota() queue.Quota { return p.quota }

// Queue returns the queue to which the pool belongs.
func (p *Pool) Queue() *queue.Queue { return p.queue }

// Parent returns the pool of the parent queue. It is nil for the root, users and groups.
func (p *Pool) Parent() *Pool { return p.parent }

// Bounded reports whether the pool has a limit, or a cap on running apps.
func (p *Pool) Bounded() bool { return len(p.limit) > 0 || p.quota.MaxApps > 0 }

func (p *Pool) String() string { return p.quota.String() }

type poolRow struct {
	pool  *Pool
	owner uint64 // the writer that may change it in place
	loads loads
	apps  int // the active ones
}

// An account lists the pools to which an app is charged. It is immutable.
type account struct {
	pools   []*Pool // the app's own queue first
	bounded []*Pool // those with a limit or a cap
}

func (a *account) has(p *Pool) bool { return slices.Contains(a.pools, p) }

type poolKey struct {
	queue, name string
	kind        queue.QuotaKind
}

// openAccount returns the account for an app in q, and counts a use of each pool.
func (l *Ledger) openAccount(q *queue.Queue, spec *AppSpec) *account {
	quotas := q.Quotas(spec.User, spec.UserGroups)
	a := &account{pools: make([]*Pool, len(quotas))}
	for i, quota := range quotas {
		for q.Path() != quota.Queue {
			q = q.Parent()
		}
		p := l.pool(q, quota)
		l.poolBooks[p.slot].uses++
		a.pools[i] = p
		if p.Bounded() {
			a.bounded = append(a.bounded, p)
		}
	}
	own := &l.poolBooks[a.pools[0].slot]
	if own.account == nil || !slices.Equal(own.account.pools, a.pools) {
		own.account = a
	}
	return own.account
}

func (l *Ledger) closeAccount(a *account) {
	for _, p := range a.pools {
		l.poolBooks[p.slot].uses--
		if l.poolBooks[p.slot].uses == 0 {
			l.dropPool(p)
		}
	}
}

// pool finds or makes the pool of a quota of q.
func (l *Ledger) pool(q *queue.Queue, quota queue.Quota) *Pool {
	key := poolKey{quota.Queue, quota.Name, quota.Kind}
	if p := l.poolsByKey[key]; p != nil {
		return p
	}
	p := &Pool{quota: quota, queue: q, limit: l.intern(quota.Max.All())}
	if quota.Kind == queue.QueueQuota {
		if parent := q.Parent(); parent != nil {
			p.parent = l.queuePool(parent)
		}
		l.queuesStamp = l.writer.Stamp()
		p.guarantee, p.unlent = l.intern(q.Guarantee().All()), l.intern(q.Unlent().All())
		p.baseTerms = l.intern(q.ShareBase(resources.Vector{}).All())
		p.base = p.base.plus(p.baseTerms, 1)
		for _, limit := range p.limit {
			if p.base.at(limit.column) == 0 { // the resource is forbidden, so any use of it is an infinite share
				p.base = p.base.plus([]term{{limit.column, 1}}, -1)
			}
		}
	}
	p.slot = l.pools.Add(&l.writer, &poolRow{pool: p, owner: l.writer.ID()})
	l.poolsByKey[key], l.poolBooks = p, slots.Extend(l.poolBooks, p.slot)
	return p
}

func (l *Ledger) queuePool(q *queue.Queue) *Pool {
	return l.pool(q, queue.Quota{Queue: q.Path(), Kind: queue.QueueQuota, Max: q.Max(), MaxApps: q.MaxApps()})
}

func (l *Ledger) dropPool(p *Pool) {
	if p.quota.Kind == queue.QueueQuota {
		l.queuesStamp = l.writer.Stamp()
	}
	l.pools.Remove(&l.writer, p.slot)
	l.poolBooks[p.slot] = poolBook{}
	delete(l.poolsByKey, poolKey{p.quota.Queue, p.quota.Name, p.quota.Kind})
	l.forget(p.limit)
	l.forget(p.guarantee)
	l.forget(p.unlent)
	l.forget(p.baseTerms)
}
