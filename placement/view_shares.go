package placement

import (
	"math"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/resources"
)

// PoolShareWith is [View.PoolShare] as it would be if the pool had some more.
func (v View) PoolShareWith(p *Pool, more resources.Vector) resources.Share {
	return v.shareWith(v.poolLoads(p), p, more)
}

// AppShareWith is [View.AppShare] as it would be if the app had some more.
func (v View) AppShareWith(app *App, more resources.Vector) resources.Share {
	if row := v.s.appRow(app); row != nil {
		return v.shareWith(row.loads, row.account.pools[0], more)
	}
	return resources.Share{}
}

func (v View) shareWith(ls loads, measure *Pool, more resources.Vector) resources.Share {
	dominant := v.share(ls, measure)
	for i := 0; i < more.Len() && v.s.poolRow(measure) != nil; i++ {
		a := more.At(i)
		column, known := v.s.names.column(a.Name())
		if !known {
			continue
		}
		taken := ls.at(column).taken(v.assume)
		raised := [...]columnLoad{{column, load{used: taken + min(units.Raw(a), math.MaxInt64-taken)}}}
		if share := v.Assume(0).share(raised[:], measure); share.Compare(dominant) > 0 {
			dominant = share
		}
	}
	return dominant
}
