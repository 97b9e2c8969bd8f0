package placement

import (
	"slices"

	"github.com/berth-scheduler/berth/resources"
)

// An Assumption lets a [View] answer as if some of the load were gone. They combine with |.
type Assumption uint8

// The assumptions.
const (
	// VictimsGone disregards runs that are leaving.
	VictimsGone Assumption = 1 << iota
	// RunsEnded disregards the capacity of all runs but foreign ones. Constraints still see those that are not leaving.
	RunsEnded
	// NoReservations disregards the capacity of reservations.
	NoReservations
	// NoHolds disregards the capacity of all holds.
	NoHolds

	// EmptyCluster is the cluster with nothing of Berth's in it.
	EmptyCluster = RunsEnded | NoHolds
)

// A load is what is charged to one resource of a node, device, pool or app.
type load struct {
	used, held int64
	leaving    int64 // part of used
	foreign    int64 // part of used
	reserved   int64 // part of held
}

// A charge says in which parts of a load something counts.
type charge uint8

const (
	asUsed charge = 1 << iota
	asHeld
	asLeaving
	asForeign
	asReserved
)

func (l *load) add(as charge, amount int64) {
	if as&asUsed != 0 {
		l.used += amount
	}
	if as == asUsed { // as most runs are
		return
	}
	if as&asHeld != 0 {
		l.held += amount
	}
	if as&asLeaving != 0 {
		l.leaving += amount
	}
	if as&asForeign != 0 {
		l.foreign += amount
	}
	if as&asReserved != 0 {
		l.reserved += amount
	}
}

// taken is what others may not have.
func (l *load) taken(a Assumption) int64 {
	used, held := l.used, l.held
	if a == 0 {
		return used + held
	}
	if a&RunsEnded != 0 {
		used = l.foreign
	} else if a&VictimsGone != 0 {
		used -= l.leaving
	}
	if a&NoHolds != 0 {
		held = 0
	} else if a&NoReservations != 0 {
		held -= l.reserved
	}
	return used + held
}

// loads has a load for each resource that is charged, sorted by column. Its size
// follows those resources alone, however many others the ledger has known.
type loads []columnLoad

type columnLoad struct {
	column int
	load
}

// inPlace reports whether the loads have every column up to one, as is usual. That spares a search.
func (ls loads) inPlace(column int) bool { return column < len(ls) && ls[column].column == column }

// search returns where a column is, or where it would go.
func (ls loads) search(column int) (i int, found bool) {
	end := min(column+1, len(ls)) // no entry stands later than its column
	for i < end {
		if middle := (i + end) / 2; ls[middle].column < column {
			i = middle + 1
		} else {
			end = middle
		}
	}
	return i, i < len(ls) && ls[i].column == column
}

// noLoad is only ever read.
var noLoad load

// at returns the load of a column, for reading.
func (ls loads) at(column int) *load {
	if column < len(ls) && ls[column].column == column {
		return &ls[column].load
	}
	return ls.find(column)
}

// find is kept out of line, which leaves at small enough to be inlined.
//
//go:noinline
func (ls loads) find(column int) *load {
	if i, found := ls.search(column); found {
		return &ls[i].load
	}
	return &noLoad
}

// wouldPass returns the first column, or -1, in which charging the shape would take the sum above a bound.
func (ls loads) wouldPass(bound int64, shape *Shape) int {
	for _, t := range shape.terms {
		if t.amount > bound-ls.at(t.column).taken(0) {
			return t.column
		}
	}
	return -1
}

// commonColumns keep their entry while nothing is charged to them, which spares moving the others.
const commonColumns = 8

func (ls *loads) add(as charge, terms []term, sign int64) {
	list := *ls
	for i, t := range terms {
		if t.column >= commonColumns || !list.inPlace(t.column) {
			ls.addAnywhere(as, terms[i:], sign)
			return
		}
		list[t.column].add(as, sign*t.amount)
	}
}

func (ls *loads) addAnywhere(as charge, terms []term, sign int64) {
	if *ls == nil {
		*ls = make(loads, 0, len(terms))
	}
	for _, t := range terms {
		i, found := ls.search(t.column)
		if !found {
			*ls = slices.Insert(*ls, i, columnLoad{column: t.column})
		}
		entry := &(*ls)[i]
		if entry.add(as, sign*t.amount); t.column >= commonColumns && entry.load == (load{}) {
			*ls = slices.Delete(*ls, i, i+1)
		}
	}
}

// addAll adds other loads, part by part.
func (ls *loads) addAll(other loads, sign int64) {
	for _, l := range other {
		parts := [...]int64{l.used, l.held, l.leaving, l.foreign, l.reserved} // in the order of the charges
		for i, amount := range parts {
			ls.add(1<<i, []term{{l.column, amount}}, sign)
		}
	}
}

// Usage is what is charged to a node, a pool or an app.
type Usage struct {
	// Used counts every run until its end is reported. Leaving is the part that victims use.
	Used, Leaving resources.Vector
	// Held counts holds, which may overlap Used. Reserved is the part that reservations hold.
	Held, Reserved resources.Vector
}

func (n *names) usage(ls loads) Usage {
	part := func(amount func(*load) int64) resources.Vector {
		var buffer [commonColumns]term
		terms := buffer[:0]
		for i := range ls {
			terms = append(terms, term{ls[i].column, amount(&ls[i].load)})
		}
		return n.vector(terms)
	}
	return Usage{
		Used:     part(func(l *load) int64 { return l.used }),
		Leaving:  part(func(l *load) int64 { return l.leaving }),
		Held:     part(func(l *load) int64 { return l.held }),
		Reserved: part(func(l *load) int64 { return l.reserved }),
	}
}
