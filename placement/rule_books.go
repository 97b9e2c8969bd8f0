package placement

import (
	"maps"
	"slices"

	"github.com/google/btree"
)

// ruleBooks is the part of a ledger's books that finds the tallies for new rules.
type ruleBooks struct {
	talliesByKey map[string]*tally
	layoutsByKey map[string]*layout
	// labelUses counts the tasks, groups and foreign runs that have each label.
	labelUses map[label]int
}

type label struct{ key, value string }

func (b *ruleBooks) forkRuleBooks() ruleBooks {
	return ruleBooks{maps.Clone(b.talliesByKey), maps.Clone(b.layoutsByKey), maps.Clone(b.labelUses)}
}

// countLabels counts one more use of some labels, or one less if sign is -1.
func (b *ruleBooks) countLabels(labels map[string]string, sign int) {
	if len(labels) == 0 {
		return
	}
	if b.labelUses == nil {
		b.labelUses = map[label]int{}
	}
	for key, value := range labels {
		l := label{key, value}
		b.labelUses[l] += sign
		if b.labelUses[l] == 0 {
			delete(b.labelUses, l)
		}
	}
	if len(b.labelUses) == 0 { // a map never shrinks
		b.labelUses = nil
	}
}

func (b *ruleBooks) usesOf(m match) (uses int) {
	for _, value := range m.values {
		uses += b.labelUses[label{m.label, value}]
	}
	return uses
}

// internTally returns a tally in the domains of some nodes, or of all if that is nil, and counts a use of it.
func (l *Ledger) internTally(match filter, gang, domain string, nodes *filter) *tally {
	if l.tallies.Len() == 0 {
		l.talliesByKey, l.layoutsByKey, l.talliesByLabel = map[string]*tally{}, map[string]*layout{}, btree.NewG(treeDegree, labelBefore)
	}
	y := l.internLayout(domain, nodes)
	key := string(appendText(appendText(appendText(nil, y.key), match.key), gang))
	t := l.talliesByKey[key]
	if t == nil {
		t = &tally{key: key, match: match, layout: y, gang: gang}
		l.addTally(t)
	}
	l.tallies.Edit(&l.writer, t.slot).uses++
	return t
}

func (l *Ledger) addTally(t *tally) {
	// What counts has every label, so any will do. Under the rarest, the fewest runs find the tally in vain.
	t.listedUnder = slices.MinFunc(t.match.matches, func(a, b match) int { return l.usesOf(a) - l.usesOf(b) })
	t.slot = addRow(&l.state, &l.tallies, tallyRow{tally: t})
	l.talliesByKey[t.key] = t
	for _, value := range t.listedUnder.values {
		l.talliesByLabel.ReplaceOrInsert(labelled{t.listedUnder.label, value, t.slot})
	}
	if l.usesOf(t.listedUnder) == 0 { // as for a new app with a label of its own, which so need not look at the cluster
		return
	}
	for row := range l.nodes.All() {
		for _, r := range row.runs {
			if t.match.accepts(r.labels()) {
				l.addCount(t, row.node, r.count(1))
			}
		}
		for _, h := range row.holds {
			if t.match.accepts(h.labels()) {
				l.addCount(t, row.node, h.count(t, 1))
			}
		}
	}
}

func (l *Ledger) dropTally(t *tally) {
	l.dropLayout(t.layout)
	row := l.tallies.Edit(&l.writer, t.slot)
	row.uses--
	if row.uses > 0 {
		return
	}
	l.tallies.Remove(&l.writer, t.slot)
	delete(l.talliesByKey, t.key)
	for _, value := range t.listedUnder.values {
		l.talliesByLabel.Delete(labelled{t.listedUnder.label, value, t.slot})
	}
	if l.tallies.Len() == 0 {
		l.talliesByKey, l.layoutsByKey, l.talliesByLabel = nil, nil, nil
	}
}
