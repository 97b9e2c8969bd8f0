package placement

// closedNodes remembers which nodes the rules of one shape have closed. The best nodes are those that
// the last replicas took, so each search would otherwise begin by asking about all of them again.
type closedNodes struct {
	shape *Shape
	// writer names one line of versions. Along it, a closed node opens only if a tally or its layout says so.
	writer  uint64
	byTally []closedBy
}

type closedBy struct {
	openings uint64
	slots    []bool
}

// follow forgets what may not be true of a view and a shape.
func (c *closedNodes) follow(v View, shape *Shape) {
	isOther := c.shape != shape || c.writer != v.s.writer.ID()
	c.shape, c.writer = shape, v.s.writer.ID()
	for i, t := range shape.tallies {
		if i == len(c.byTally) {
			c.byTally = append(c.byTally, closedBy{})
		}
		openings := v.s.tallies.Get(t.slot).openings + v.s.layouts.Get(t.layout.slot).changes
		if by := &c.byTally[i]; isOther || by.openings != openings {
			by.openings, by.slots = openings, by.slots[:0]
		}
	}
}

func (c *closedNodes) has(slot int) bool {
	for i := range c.shape.tallies {
		if slots := c.byTally[i].slots; slot < len(slots) && slots[slot] {
			return true
		}
	}
	return false
}

// note remembers why a node did not fit, if that was a rule.
func (c *closedNodes) note(slot int, why verdict) {
	i := why.column - (len(c.shape.constraints) - len(c.shape.tallies)) // the rules come last
	if why.cause != ConstraintUnmet || i < 0 {
		return
	}
	by := &c.byTally[i]
	if missing := slot + 1 - len(by.slots); missing > 0 {
		by.slots = append(by.slots, make([]bool, missing)...)
	}
	by.slots[slot] = true
}

// offerer returns a function that yields the node in a slot if the shape fits it.
func (c *closedNodes) offerer(v View, shape *Shape, yield func(*Node) bool) func(slot int) bool {
	c.follow(v, shape)
	return func(slot int) bool {
		if c.has(slot) {
			return true
		}
		row := v.s.nodes.Get(slot)
		if row == nil {
			return true
		}
		if why := (NodeState{row, v}).fit(shape, nil); why.cause != 0 {
			c.note(slot, why)
			return true
		}
		defer c.follow(v, shape) // the caller may change its draft
		return yield(row.node)
	}
}
