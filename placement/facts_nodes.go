package placement

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement/internal/table"
	"github.com/berth-scheduler/berth/resources"
)

// PutNode adds a node, or updates the one with that name. Runs stay, even if
// the node is then overfull. Holds that it can no longer serve end as Lost.
func (l *Ledger) PutNode(spec NodeSpec) error {
	l.begin(time.Time{})
	defer l.finish()
	if err := cmp.Or(spec.checkLimits(), spec.checkGPUs()); err != nil {
		return refuse("node", spec.Name, err)
	}
	return l.putNode(spec)
}

// checkGPUs refuses GPUs that are neither devices nor said to be pooled. Restore does not, since runs may be on such a node.
func (s *NodeSpec) checkGPUs() error {
	for a := range s.Capacity.All() {
		if isGPU(a.Name()) && !s.splits(a) && !slices.Contains(s.Pooled, a.Name()) {
			return invalid("%v is not a whole number of devices up to %d, nor among its Pooled", a, maxDevices)
		}
	}
	return nil
}

func (l *Ledger) putNode(spec NodeSpec) error {
	row := l.nodeNamed(spec.Name)
	if err := l.checkNode(&spec, row); err != nil {
		return refuse("node", spec.Name, err)
	}
	if row == nil {
		row = l.addAbsentNode(spec.Name)
	}
	old := row.node
	n := &Node{spec: spec.clone(), slot: old.slot, life: old.life, hardware: l.internHardware(&spec),
		windowed: len(spec.Windows) > 0, windows: byBeginning(spec.Windows)}
	n.open = !n.Cordoned() && spec.Partition == ""
	for _, h := range slices.Clone(row.holds) {
		if !n.serves(h) {
			l.live.release(h, Lost)
		}
	}
	l.withdraw(old)
	l.enrol(n)
	row = l.editNode(n)
	if row.node = n; row.loads == nil && row.runs == nil {
		row.loads, row.runs = make(loads, 0, len(n.capacity)), make([]*Run, 0, typicalRuns)
	}
	if !sameBanks(n.banks, old.banks) || old.absent {
		l.recountDevices(n)
	}
	l.loosened++
	l.reviewLayouts(n)
	l.reviewNode(n)
	for _, r := range l.nodeRow(n).runs {
		l.reviewDomain(r.task)
	}
	return nil
}

// typicalRuns is how many runs a node has room for before its list must grow.
const typicalRuns = 16

func (l *Ledger) internHardware(spec *NodeSpec) *hardware {
	h := &hardware{terms: l.intern(spec.Capacity.All())}
	h.capacity = h.capacity.plus(h.terms, 1)
	for a := range spec.Capacity.All() {
		if spec.splits(a) {
			count := int(a.Whole())
			h.banks = append(h.banks, newBank(a.Name(), l.names.columns[a.Name()], h.devices, count))
			h.devices += count
		}
		h.accelerated = h.accelerated || h.devices > 0 || isGPU(a.Name())
	}
	if last := l.lastHardware; last == nil || !slices.Equal(last.terms, h.terms) || !sameBanks(last.banks, h.banks) {
		l.lastHardware = h
	}
	return l.lastHardware
}

func (l *Ledger) checkNode(spec *NodeSpec, old *nodeRow) error {
	if spec.Name == "" {
		return invalid("it has no name")
	}
	for _, w := range spec.Windows {
		if err := w.check(); err != nil {
			return err
		}
	}
	for _, name := range spec.Devices {
		switch a := spec.Capacity.Get(name); {
		case !divisible(a):
			return invalid("%v is not a whole number of devices up to %d", a, maxDevices)
		case units.Raw(a) > 0 && slices.Contains(spec.Pooled, name):
			return invalid("%q is among both its Devices and its Pooled", name)
		}
	}
	for a := range spec.Capacity.All() {
		column, known := l.names.columns[a.Name()]
		if !known {
			continue
		}
		others := l.capacity.at(column)
		if old != nil {
			others -= old.node.capacity.at(column)
		}
		if units.Raw(a) > math.MaxInt64-others {
			return fmt.Errorf("the cluster's total of %q: %w", a.Name(), resources.ErrOverflow)
		}
	}
	return nil
}

// serves reports whether a hold can stay on its node as that is now.
func (n *Node) serves(h *Hold) bool {
	if h.shape.belongs(n) != 0 {
		return false
	}
	if h.member() != nil && !h.member().together(h.node, h.node, n) {
		return false
	}
	return n.hasDevices(h.shape, h.devices)
}

// hasDevices reports whether the list is a choice of devices for the shape on this node.
func (n *Node) hasDevices(shape *Shape, devices []Device) bool {
	named := 0
	for i := range n.banks {
		b := &n.banks[i]
		var want int64
		if amount := shape.amount(b.column); amount > 0 {
			want, _ = b.span(amount)
		}
		for j, d := range devices {
			if n.bankOf(d) == b && !slices.Contains(devices[:j], d) {
				want, named = want-1, named+1
			}
		}
		if want != 0 {
			return false
		}
	}
	return named == len(devices)
}

// addAbsentNode makes a row for a name that is not yet known as a node.
func (l *Ledger) addAbsentNode(name string) *nodeRow {
	return l.enterAbsentNode(name, l.nodes.Add(&l.writer, nil))
}

// enterAbsentNode fills a slot that has been taken for it.
func (l *Ledger) enterAbsentNode(name string, slot int) *nodeRow {
	n := &Node{spec: NodeSpec{Name: name}, slot: slot, life: new(life), absent: true, hardware: new(hardware)}
	l.nodes.Replace(&l.writer, slot, &nodeRow{node: n, owner: l.writer.ID()})
	l.nodesByName.ReplaceOrInsert(named{name, n.slot})
	return l.editNode(n)
}

// nodeForFact returns the named node, which a run may name before it is known.
func (l *Ledger) nodeForFact(name string) *nodeRow {
	if row := l.nodeNamed(name); row != nil {
		return row
	}
	return l.addAbsentNode(name)
}

// enrol adds a node to the capacity and the index of labels, and withdraw undoes that.
func (l *Ledger) enrol(n *Node) {
	l.capacity, l.windowed = l.capacity.plus(n.terms, 1), l.windowed+rise(false, n.windowed)
	for key, value := range n.spec.Labels {
		l.labels.ReplaceOrInsert(labelled{key, value, n.slot})
	}
}

func (l *Ledger) withdraw(n *Node) {
	l.capacity, l.windowed = l.capacity.plus(n.terms, -1), l.windowed+rise(n.windowed, false)
	for key, value := range n.spec.Labels {
		l.labels.Delete(labelled{key, value, n.slot})
	}
	l.forget(n.terms)
}

// recountDevices charges runs and holds to a node's new banks. Runs that name
// their devices go first, so that a guess for another does not take them.
func (l *Ledger) recountDevices(n *Node) {
	row := l.editNode(n)
	row.devices = make([]load, n.devices)
	for _, h := range row.holds {
		row.chargeDevices(h.charge(), h.shape, h.devices, 1)
	}
	row.runsChanged()
	var unsure []int
	for i, r := range row.runs {
		if n.hasDevices(r.shape, r.devices) {
			row.chargeDevices(r.charge(), r.shape, r.devices, 1)
		} else {
			unsure = append(unsure, i)
		}
	}
	for _, i := range unsure {
		r := *row.runs[i]
		r.devices = row.adoptDevices(r.shape, r.devices, 0)
		row.chargeDevices(r.charge(), r.shape, r.devices, 1)
		if row.runs[i] = &r; r.task != nil {
			l.editTask(r.task.slot).run = &r
		} else {
			l.foreignRuns[r.foreign.ID] = &r
		}
	}
}

// reviewNode follows a fact about a node or its runs.
func (l *Ledger) reviewNode(n *Node) {
	row := l.nodeRow(n)
	for i, inDoubt := 0, !row.hasRoomForAllHolds(); inDoubt && i < len(row.holds); i++ {
		if h := row.holds[i]; row.awaits(h, RunsEnded).cause != 0 { // it can never be ready
			l.live.release(h, Lost)
			row, i = l.nodeRow(n), i-1
		}
	}
	overfull := false
	for _, load := range row.loads {
		overfull = overfull || load.used-load.foreign > row.node.capacity.at(load.column)
	}
	if overfull != row.overfull {
		l.editNode(n).overfull = overfull
		if overfull {
			l.overfull++
		} else {
			l.overfull--
		}
	}
	if row.node.absent && len(row.runs) == 0 {
		l.nodesByName.Delete(named{name: n.spec.Name})
		l.nodes.Remove(&l.writer, n.slot)
		if l.written.Touch(&l.writer, n.slot); l.nodes.Len() == 0 {
			l.written = table.Stamps{}
		}
	}
}

// RemoveNode removes a node. Its holds and runs end as Lost, their tasks are
// pending again unless they were stopped for good, and its foreign runs are forgotten.
func (l *Ledger) RemoveNode(name string) error {
	d := l.begin(time.Time{})
	defer l.finish()
	row := l.nodeNamed(name)
	if row == nil {
		return refuse("node", name, ErrUnknown)
	}
	gone := row.copy(0)
	for _, h := range gone.holds {
		d.release(h, Lost)
	}
	for _, r := range gone.runs {
		if r.task == nil {
			l.dropForeign(r)
		} else {
			l.endRun(r, Outcome{Cause: Lost, Retry: !r.isLast()})
			l.retryOrRemove(r, Outcome{Cause: Lost, Retry: !r.isLast()})
		}
	}
	l.withdraw(gone.node)
	l.editNode(gone.node).node = &Node{spec: NodeSpec{Name: name}, slot: gone.node.slot, life: gone.node.life,
		absent: true, hardware: new(hardware)}
	l.reviewLayouts(gone.node)
	l.reviewNode(gone.node)
	for _, r := range gone.runs {
		l.reviewDomain(r.task)
	}
	return nil
}
