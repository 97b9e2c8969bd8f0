package placement

import (
	"github.com/berth-scheduler/berth/internal/slots"
	"github.com/berth-scheduler/berth/resources"
)

// An Assumption lets a [View] answer as if some of the load were gone. They combine with |.
type Assumption uint8

// The assumptions.
const (
	// VictimsGone disregards runs that are leaving.
	VictimsGone Assumption = 1 << iota
	// RunsEnded disregards the capacity of all runs but foreign ones.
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

// add charges amount in each way that unit, a load of ones and zeros, marks.
func (l *load) add(unit *load, amount int64) {
	l.used += unit.used * amount
	l.held += unit.held * amount
	if unit.leaving|unit.foreign|unit.reserved != 0 {
		l.leaving += unit.leaving * amount
		l.foreign += unit.foreign * amount
		l.reserved += unit.reserved * amount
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

// loads has a load for each column. Those past its end are zero.
type loads []load

func (ls loads) taken(column int, a Assumption) int64 {
	if column < len(ls) {
		return ls[column].taken(a)
	}
	return 0
}

func (ls *loads) add(unit *load, terms []term, sign int64) {
	if *ls == nil {
		*ls = make(loads, len(terms))
	}
	for _, t := range terms {
		if t.column >= len(*ls) {
			*ls = slots.Extend(*ls, t.column)
		}
		(*ls)[t.column].add(unit, sign*t.amount)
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
	return Usage{
		Used:     n.vector(len(ls), func(c int) int64 { return ls[c].used }),
		Leaving:  n.vector(len(ls), func(c int) int64 { return ls[c].leaving }),
		Held:     n.vector(len(ls), func(c int) int64 { return ls[c].held }),
		Reserved: n.vector(len(ls), func(c int) int64 { return ls[c].reserved }),
	}
}
