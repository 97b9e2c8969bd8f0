package placement

import (
	"math"
	"slices"
)

// Admits says whether an app's limits, and what other queues do not lend, allow one more task of a shape.
func (v View) Admits(app *App, shape *Shape) Misfit {
	row := v.s.appRow(app)
	if row == nil {
		return Misfit{Cause: NotPending}
	}
	if shape == nil {
		return Misfit{Cause: Malformed}
	}
	if len(row.account.bounded) == 0 && !v.AnyLender() {
		return Misfit{}
	}
	return v.admits(row, shape.terms)
}

func (v View) admits(row *appRow, terms []term) Misfit {
	if verdict := v.s.quota(row, terms, v.assume, nil); verdict.cause != 0 {
		return v.s.misfit(verdict)
	}
	a := v.assume
	if v.s.keptFor(row, terms) != nil {
		a |= NoReservations
	}
	return v.s.misfit(v.s.lending(row, terms, a, true))
}

// AdmitsAll says whether an app's limits allow all the places together.
func (v View) AdmitsAll(app *App, needs []Need) Misfit {
	return v.admitsTotal(app, func() []term { return total(needs) })
}

// AdmitsIn is [View.AdmitsAll] for just one of the app's pools.
func (v View) AdmitsIn(pool *Pool, app *App, needs []Need) Misfit {
	row := v.s.appRow(app)
	if row == nil || !row.account.has(pool) {
		return Misfit{Cause: NotPending}
	}
	if !pool.Bounded() {
		return Misfit{}
	}
	return v.s.misfit(v.s.poolQuota(pool, row, total(needs), v.assume, nil))
}

// AdmitsBatches is [View.AdmitsAll] for places that are given by the batch.
func (v View) AdmitsBatches(app *App, batches []Batch) Misfit {
	return v.admitsTotal(app, func() (sum []term) {
		for _, b := range batches {
			sum = addCopies(sum, b.Shape(), b.Count)
		}
		return sum
	})
}

func (v View) admitsTotal(app *App, sum func() []term) Misfit {
	row := v.s.appRow(app)
	if row == nil {
		return Misfit{Cause: NotPending}
	}
	if len(row.account.bounded) == 0 && !v.AnyLender() {
		return Misfit{}
	}
	return v.admits(row, sum())
}

// MightFit reports whether the cluster's capacity, less what runs use, covers
// the places together. It is a quick way to rule them out.
func (v View) MightFit(needs []Need) bool {
	all := v.poolLoads(v.state().root)
	if v.state().overfull > 0 && v.assume&RunsEnded == 0 { // such a node takes nothing from the others, so the total proves nothing
		return true
	}
	var buffer [commonColumns]term
	for _, t := range addUp(buffer[:0], needs) {
		if t.amount > v.state().capacity.at(t.column)-all.at(t.column).taken(v.assume|NoHolds) {
			return false
		}
	}
	return true
}

// total sums the places.
func total(needs []Need) []term { return addUp(nil, needs) }

func addUp(sum []term, needs []Need) []term {
	for len(needs) > 0 {
		shape, count := needs[0].Shape(), 1
		for count < len(needs) && needs[count].Shape() == shape {
			count++
		}
		sum, needs = addCopies(sum, shape, count), needs[count:]
	}
	return sum
}

// addCopies adds a shape to a sum so many times. A sum that overflows becomes the largest amount, which fits no real limit.
func addCopies(sum []term, shape *Shape, count int) []term {
	if shape == nil || count <= 0 {
		return sum
	}
	for _, t := range shape.terms {
		i := slices.IndexFunc(sum, func(s term) bool { return s.column == t.column })
		if i < 0 {
			i, sum = len(sum), append(sum, term{column: t.column})
		}
		if t.amount > (math.MaxInt64-sum[i].amount)/int64(count) {
			sum[i].amount = math.MaxInt64
		} else {
			sum[i].amount += t.amount * int64(count)
		}
	}
	return sum
}
