package placement

import (
	"iter"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/internal/slots"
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

// vector gathers the positive values of the first count columns.
func (n *names) vector(count int, value func(column int) int64) resources.Vector {
	var amounts []resources.Amount
	for column := range count {
		if raw := value(column); raw > 0 {
			amounts = append(amounts, n.amount(column, raw))
		}
	}
	v, _ := resources.New(amounts...) // the names came from valid vectors, and are distinct
	return v
}

// intern returns the amounts by column and counts a use of each name.
func (l *Ledger) intern(amounts iter.Seq[resources.Amount]) []term {
	var terms []term
	for a := range amounts {
		column, known := l.names.columns[a.Name()]
		if !known {
			column = l.addName(a.Name())
		}
		l.nameUses[column]++
		terms = append(terms, term{column, units.Raw(a)})
	}
	return terms
}

func (l *Ledger) addName(name string) int {
	n := l.editNames()
	column := slices.Index(n.list, "")
	if column < 0 {
		column = len(n.list)
		n.list, l.nameUses = append(n.list, ""), append(l.nameUses, 0)
	}
	n.list[column], n.columns[name] = name, column
	return column
}

// forget undoes intern. A name that nothing uses frees its column.
func (l *Ledger) forget(terms []term) {
	for _, t := range terms {
		if l.nameUses[t.column]--; l.nameUses[t.column] == 0 {
			n := l.editNames()
			delete(n.columns, n.list[t.column])
			n.list[t.column] = ""
		}
	}
}

func (l *Ledger) editNames() *names {
	l.names = &names{columns: maps.Clone(l.names.columns), list: slices.Clone(l.names.list)}
	return l.names
}

// A dense vector holds raw amounts by column. Those past its end are zero.
type dense []int64

func (d dense) at(column int) int64 {
	if column < len(d) {
		return d[column]
	}
	return 0
}

// plus returns a new vector, d + sign × terms.
func (d dense) plus(terms []term, sign int64) dense {
	sum := slices.Clone(d)
	for _, t := range terms {
		sum = slots.Extend(sum, t.column)
		sum[t.column] += sign * t.amount
	}
	return sum
}
