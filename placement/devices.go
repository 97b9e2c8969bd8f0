package placement

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/resources"
)

// maxDevices bounds the devices of one resource on one node.
const maxDevices = 4096

// isGPU reports whether a resource is a kind of GPU, by its name.
func isGPU(name string) bool { return name != "cpu" && resources.Fractional(name) }

// divisible reports whether an amount can be split into devices.
func divisible(a resources.Amount) bool {
	return units.Raw(a)%units.PerWhole(a.Name()) == 0 && a.Whole() <= maxDevices
}

// splits reports whether a part of the node's capacity comes in devices.
func (s *NodeSpec) splits(a resources.Amount) bool {
	if slices.Contains(s.Devices, a.Name()) {
		return true
	}
	return isGPU(a.Name()) && divisible(a) && !slices.Contains(s.Pooled, a.Name())
}

// A bank is the devices into which a node splits one resource.
type bank struct {
	resource      string
	column        int
	unit          int64    // the raw size of one device
	offset, count int      // its place in nodeRow.devices
	all           []Device // from which a run on one device takes its list
}

func newBank(resource string, column, offset, count int) bank {
	b := bank{resource, column, units.PerWhole(resource), offset, count, make([]Device, count)}
	for i := range b.all {
		b.all[i] = Device{resource, i}
	}
	return b
}

func sameBanks(a, b []bank) bool {
	return slices.EqualFunc(a, b, func(a, b bank) bool { return a.resource == b.resource && a.column == b.column && a.count == b.count })
}

func (n *Node) bank(column int) *bank {
	for i := range n.banks {
		if n.banks[i].column == column {
			return &n.banks[i]
		}
	}
	return nil
}

// bankOf returns nil for a device that the node does not have, or no longer has.
func (n *Node) bankOf(d Device) *bank {
	for i := range n.banks {
		if b := &n.banks[i]; b.resource == d.Resource && d.Index >= 0 && d.Index < b.count {
			return b
		}
	}
	return nil
}

// span returns how many devices an amount touches, and what it takes of each.
func (b *bank) span(amount int64) (count, each int64) {
	return (amount-1)/b.unit + 1, min(amount, b.unit)
}

func (r *nodeRow) deviceFree(b *bank, i int, a Assumption) int64 {
	return b.unit - r.devices[b.offset+i].taken(a)
}

// deviceRoom returns the largest amount that the bank can give to one task.
func (r *nodeRow) deviceRoom(b *bank, a Assumption) int64 {
	var untouched, fraction int64
	for i := range b.count {
		if free := r.deviceFree(b, i, a); free == b.unit {
			untouched += b.unit
		} else {
			fraction = max(fraction, free)
		}
	}
	return max(untouched, fraction)
}

func (r *nodeRow) deviceCopies(b *bank, amount int64, a Assumption) int64 {
	count, each := b.span(amount)
	var parts int64
	for i := range b.count {
		parts += max(r.deviceFree(b, i, a), 0) / each
	}
	return parts / count
}

// pickDevices chooses the shape's devices. Where own, a ready hold on this
// node, covers a resource, its devices are taken.
func (r *nodeRow) pickDevices(shape *Shape, a Assumption, own *Hold) []Device {
	var picked []Device
	for i := range r.node.banks {
		b := &r.node.banks[i]
		amount := shape.amount(b.column)
		switch {
		case amount == 0:
		case own.covers(term{b.column, amount}):
			count, _ := b.span(amount)
			for _, d := range own.devices {
				if d.Resource == b.resource && count > 0 {
					picked, count = append(picked, d), count-1
				}
			}
		default:
			picked = r.appendDevices(picked, b, amount, a)
		}
	}
	return picked
}

// appendDevices takes the fullest devices that suffice, so that untouched ones
// stay untouched. A fact that does not fit takes the emptiest of the rest.
func (r *nodeRow) appendDevices(picked []Device, b *bank, amount int64, a Assumption) []Device {
	count, each := b.span(amount)
	rank := func(i int) int64 {
		free := r.deviceFree(b, i, a)
		if free < each {
			return 2*b.unit - free
		}
		return free
	}
	if count == 1 && picked == nil {
		best, bestRank := 0, rank(0)
		for i := 1; i < b.count; i++ {
			if r := rank(i); r < bestRank {
				best, bestRank = i, r
			}
		}
		return b.all[best : best+1 : best+1]
	}
	var buffer [16]int
	order := buffer[:0]
	for i := range b.count {
		order = append(order, i)
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(rank(i), rank(j)) })
	order = order[:min(count, int64(len(order)))]
	picked = slices.Grow(picked, len(order))
	for _, i := range order {
		picked = append(picked, Device{b.resource, i})
	}
	return picked
}

// adoptDevices returns the devices of a run that is a fact: those it names,
// where they are as many as it needs, and a choice for the other resources.
func (r *nodeRow) adoptDevices(shape *Shape, named []Device, a Assumption) []Device {
	if r.node.absent {
		return slices.Clone(named)
	}
	var devices []Device
	for i := range r.node.banks {
		b := &r.node.banks[i]
		amount := shape.amount(b.column)
		if amount == 0 {
			continue
		}
		start := len(devices)
		for _, d := range named {
			if d.Resource == b.resource && r.node.bankOf(d) != nil && !slices.Contains(devices[start:], d) {
				devices = append(devices, d)
			}
		}
		if count, _ := b.span(amount); int64(len(devices)-start) != count {
			devices = r.appendDevices(devices[:start], b, amount, a)
		}
	}
	return devices
}
