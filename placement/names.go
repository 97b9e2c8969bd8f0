package placement

import (
	"iter"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/resources"
)

// names gives each resource that the ledger knows a small number, its column.
// It is immutable, so that snapshots can share it.
type names struct {
	columns map[string]int
	list    []string // "" where a column is free
}

// A term is a raw amount of one resource.
type term struct {
	column int
	amount int64
}

// fewNames is how many names are quicker to compare than to hash.
const fewNames = 6

func (n *names) column(name string) (_ int, known bool) {
	if len(n.list) > fewNames || name == "" {
		column, known := n.columns[name]
		return column, known
	}
	column := slices.Index(n.list, name)
	return column, column >= 0
}

func (n *names) amount(column int, raw int64) resources.Amount {
	return units.Amount(n.list[column], raw)
}

// vector gathers the positive terms.
func (n *names) vector(terms []term) resources.Vector {
	var amounts []resources.Amount
	for _, t := range terms {
		if t.amount > 0 {
			amounts = append(amounts, n.amount(t.column, t.amount))
		}
	}
	v, _ := resources.New(amounts...) // the names came from valid vectors, and are distinct
	return v
}

// intern returns the amounts by column and counts a use of each name. A new name takes the lowest free column.
func (l *Ledger) intern(amounts iter.Seq[resources.Amount]) []term {
	var terms []term
	shared, free := l.names, 0
	for a := range amounts {
		column, known := l.names.columns[a.Name()]
		if !known {
			n := l.editNames(shared)
			for free < len(n.list) && n.list[free] != "" {
				free++
			}
			if free == len(n.list) {
				n.list, l.nameUses = append(n.list, ""), append(l.nameUses, 0)
			}
			column = free
			n.list[column], n.columns[a.Name()] = a.Name(), column
		}
		l.nameUses[column]++
		terms = append(terms, term{column, units.Raw(a)})
	}
	return terms
}

// forget undoes intern. A name that nothing uses frees its column.
func (l *Ledger) forget(terms []term) {
	shared := l.names
	for _, t := range terms {
		l.nameUses[t.column]--
		if l.nameUses[t.column] > 0 {
			continue
		}
		n := l.editNames(shared)
		delete(n.columns, n.list[t.column])
		n.list[t.column] = ""
		for last := len(n.list) - 1; last >= 0 && n.list[last] == ""; last-- {
			n.list, l.nameUses = n.list[:last], l.nameUses[:last]
		}
	}
}

// editNames returns names that may be changed: a copy, if the ledger still has those that it shares with snapshots.
func (l *Ledger) editNames(shared *names) *names {
	if l.names == shared {
		l.names = &names{columns: make(map[string]int, len(shared.columns)), list: slices.Clone(shared.list)}
		maps.Copy(l.names.columns, shared.columns) // a clone would stay as large as the map has ever been
	}
	return l.names
}

// A sparse vector holds the raw amounts that are not zero, sorted by column. It is immutable.
type sparse []term

// at looks first at the index that equals the column, where most entries stand.
func (s sparse) at(column int) int64 {
	if column < len(s) && s[column].column == column {
		return s[column].amount
	}
	return s.find(column)
}

// find is kept out of line, as [loads.find] is.
//
//go:noinline
func (s sparse) find(column int) int64 {
	for s = s[:min(column, len(s))]; len(s) > 0; { // no entry stands later than its column
		switch i := len(s) / 2; {
		case s[i].column == column:
			return s[i].amount
		case s[i].column < column:
			s = s[i+1:]
		default:
			s = s[:i]
		}
	}
	return 0
}

func byColumn(t term, column int) int { return t.column - column }

// plus returns a new vector, s + sign × terms.
func (s sparse) plus(terms []term, sign int64) sparse {
	sum := slices.Clone(s)
	for _, t := range terms {
		i, found := slices.BinarySearchFunc(sum, t.column, byColumn)
		if !found {
			sum = slices.Insert(sum, i, term{column: t.column})
		}
		sum[i].amount += sign * t.amount
	}
	return slices.DeleteFunc(sum, func(t term) bool { return t.amount == 0 })
}
