package placement

import (
	"iter"

	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

// Queues returns the configured tree.
func (v View) Queues() *queue.Tree { return v.state().queues }

// Pools yields the pools of all queues, on-demand and draining ones too, and
// those of the users and groups that have apps.
func (v View) Pools() iter.Seq[*Pool] {
	return func(yield func(*Pool) bool) {
		for row := range v.state().pools.All() {
			if !yield(row.pool) {
				return
			}
		}
	}
}

// QueuesStamp returns a number that two views of one ledger, or of its forks, share only if they have the same queues' pools.
func (v View) QueuesStamp() uint64 { return v.state().queuesStamp }

// PoolsOf returns the pools to which an app is charged, that of its own queue
// first. The caller must not change the list.
func (v View) PoolsOf(app *App) []*Pool {
	if row := v.s.appRow(app); row != nil {
		return row.account.pools
	}
	return nil
}

func (v View) poolLoads(p *Pool) loads {
	if row := v.s.poolRow(p); row != nil {
		return row.loads
	}
	return nil
}

// PoolUsage returns what is charged to a pool, whatever the view assumes.
func (v View) PoolUsage(p *Pool) Usage { return v.state().names.usage(v.poolLoads(p)) }

// AppUsage returns what is charged to an app, whatever the view assumes.
func (v View) AppUsage(app *App) Usage {
	if row := v.s.appRow(app); row != nil {
		return v.state().names.usage(row.loads)
	}
	return Usage{}
}

// RunningApps returns how many apps of a pool have a run or a hold, which is what a cap counts.
func (v View) RunningApps(p *Pool) int {
	if row := v.s.poolRow(p); row != nil {
		return row.apps
	}
	return 0
}

// Active reports whether an app has a run or a hold.
func (v View) Active(app *App) bool {
	row := v.s.appRow(app)
	return row != nil && row.active()
}

// Taken returns how much of a resource a pool uses and holds.
func (v View) Taken(p *Pool, resource string) resources.Amount {
	var taken int64
	if row := v.s.poolRow(p); row != nil {
		if column, known := v.s.names.column(resource); known {
			taken = row.loads.at(column).taken(v.assume)
		}
	}
	return resources.Units(resource, taken)
}

// Guarantees reports whether a queue has a guarantee, and would be within all of it with one more place of a shape.
func (v View) Guarantees(p *Pool, shape *Shape) bool {
	row := v.s.poolRow(p)
	if row == nil || shape == nil {
		return false
	}
	for _, bound := range p.guarantee {
		if shape.amount(bound.column) > bound.amount-row.loads.at(bound.column).taken(v.assume) {
			return false
		}
	}
	return len(p.guarantee) > 0
}

// GuaranteeLeft returns how much more a queue may take within one part of its guarantee, in that resource's smallest unit.
// It is negative above the guarantee. The parts are counted as by [resources.Limit.At], and one that the queue lacks has nothing left.
func (v View) GuaranteeLeft(p *Pool, part int) int64 {
	row := v.s.poolRow(p)
	if row == nil || part < 0 || part >= len(p.guarantee) {
		return 0
	}
	bound := p.guarantee[part]
	return bound.amount - row.loads.at(bound.column).taken(v.assume)
}

// AppTaken returns how much of a resource an app uses and holds.
func (v View) AppTaken(app *App, resource string) resources.Amount {
	column, known := v.state().names.column(resource)
	if row := v.s.appRow(app); known && row != nil {
		return v.s.names.amount(column, row.loads.at(column).taken(v.assume))
	}
	return resources.Whole(resource, 0)
}

// PoolShare returns the dominant share of a queue's pool: what it uses and holds,
// over its guarantee, else its limit, else the cluster.
func (v View) PoolShare(p *Pool) resources.Share { return v.share(v.poolLoads(p), p) }

// AppShare returns an app's dominant share, by the measure of its queue.
func (v View) AppShare(app *App) resources.Share {
	if row := v.s.appRow(app); row != nil {
		return v.share(row.loads, row.account.pools[0])
	}
	return resources.Share{}
}

func (v View) share(ls loads, measure *Pool) (dominant resources.Share) {
	for i := range ls {
		column, taken := ls[i].column, ls[i].taken(v.assume)
		if taken == 0 {
			continue
		}
		base := measure.base.at(column)
		if base == 0 {
			base = v.state().capacity.at(column)
		}
		if share := resources.Ratio(taken, base); share.Compare(dominant) > 0 {
			dominant = share
		}
	}
	return dominant
}
