package placement

import (
	"time"

	"github.com/berth-scheduler/berth/placement/internal/table"
	"github.com/berth-scheduler/berth/queue"
)

// SetQueues replaces the tree. A queue that the new tree lacks drains: its apps
// go on under their old settings, it takes no new ones, and it goes with the
// last. Runs stay above a lowered limit. Holds that can never be ready end as Lost.
func (l *Ledger) SetQueues(tree *queue.Tree) error {
	d := l.begin(time.Time{})
	defer l.finish()
	if tree == nil {
		return refuse("queue", "root", invalid("there is no tree"))
	}
	old := l.pools
	l.openQueues(tree)
	l.holds.Clear(false)
	l.poolEndings = nil
	var apps []*App
	for row := range l.apps.All() {
		apps = append(apps, row.app)
	}
	for _, app := range apps {
		row := l.editApp(app)
		row.account = l.openAccount(tree.Retain(app.spec.Queue, row.account.pools[0].queue), &app.spec)
		if len(row.account.bounded) > 0 {
			for h := range row.allHolds {
				l.holds.ReplaceOrInsert(h)
				if h.under != queue.QueueQuota {
					l.chargePersonal(row, h, 1)
				}
			}
			for r := range l.View().Runs(app) {
				l.countEnding(row, r, 1)
			}
		}
		l.chargePools(row, 1)
	}
	for row := range old.All() {
		l.forget(row.pool.limit)
		l.forget(row.pool.baseTerms)
		l.forget(row.pool.unlent)
	}
	l.loosened++
	l.dropHoldsAboveLimits(d)
	return nil
}

// chargePools adds all that an app has to its pools, or takes it out if sign is -1.
func (s *state) chargePools(app *appRow, sign int64) {
	for _, p := range app.account.pools {
		pool := s.editPool(p)
		pool.loads.addAll(app.loads, sign)
		if app.active() {
			pool.apps += int(sign)
		}
	}
}

// openQueues makes an empty pool for each configured queue, and no others.
func (l *Ledger) openQueues(tree *queue.Tree) {
	l.queues, l.pools, l.poolsByKey, l.poolBooks = tree, table.Rows[poolRow]{}, map[poolKey]*Pool{}, nil
	for q := range tree.All() {
		pool := l.queuePool(q)
		l.poolBooks[pool.slot].uses++
	}
	l.root = l.queuePool(tree.Root())
	l.openLenders()
}

func (l *Ledger) dropHoldsAboveLimits(d *Draft) {
	var latestFirst []*Hold
	l.holds.Descend(func(h *Hold) bool {
		latestFirst = append(latestFirst, h)
		return true
	})
	for _, h := range latestFirst {
		if l.awaitsQuota(h, RunsEnded).cause != 0 {
			d.release(h, Lost)
		}
	}
}
