package turn

import "slices"

// A Gate is something that requests wait for. The zero value is closed.
//
// A gate stands for one verdict: when one of its requests goes back to sleep
// behind it, the others would have too, and are not visited. A gate has a bit
// of the mask while bits last. Without one, opening it wakes each request.
type Gate[T any] struct {
	// Mixed gates are for requests that share no verdict. Opening one always wakes them all.
	Mixed bool
	// Value is the owner's.
	Value any

	open     bool
	bit      mask
	sleepers []*Node[T]
}

// crowd is how many requests make a gate worth a bit.
const crowd = 3

// A wait is a request's place behind a gate.
type wait[T any] struct {
	gate  *Gate[T]
	index int
}

// IsOpen reports whether the gate was opened after a request last went to sleep behind it.
func (g *Gate[T]) IsOpen() bool { return g.open }

// Sleep closes the gates and lets a request sleep until one of them opens or it
// is woken. It leaves any other gates.
func (o *Order[T]) Sleep(n *Node[T], gates ...*Gate[T]) {
	o.leaveGates(n, gates)
	next := mask{low: n.mask.low & flagBit.low}
	for _, g := range gates {
		if n.place(g) == nil {
			n.waits = append(n.waits, wait[T]{g, len(g.sleepers)})
			g.sleepers = append(g.sleepers, n)
		}
		if g.bit == (mask{}) && !g.Mixed && len(g.sleepers) >= crowd {
			o.assignBit(g)
		}
		o.Close(g)
		next = next.or(g.bit)
	}
	if next != n.mask {
		n.mask = next
		o.Touch(n)
	}
}

// Wake makes a request due.
func (o *Order[T]) Wake(n *Node[T]) {
	if !n.mask.meets(awakeBit) {
		n.mask = n.mask.or(awakeBit)
		o.Touch(n)
	}
}

// Open makes the requests behind a gate due.
func (o *Order[T]) Open(g *Gate[T]) {
	if g.open {
		return
	}
	g.open, o.open = true, o.open.or(g.bit)
	if g.bit == (mask{}) {
		for _, n := range g.sleepers {
			o.Wake(n)
		}
	}
}

// Close takes back Open, for the requests that it did not wake one by one.
func (o *Order[T]) Close(g *Gate[T]) { g.open, o.open = false, o.open.minus(g.bit) }

func (o *Order[T]) assignBit(g *Gate[T]) {
	if g.bit = o.taken.lowestClear(); g.bit == (mask{}) {
		return
	}
	o.taken = o.taken.or(g.bit)
	for _, n := range g.sleepers {
		n.mask = n.mask.or(g.bit)
		o.Touch(n)
	}
}

func (n *Node[T]) place(g *Gate[T]) *wait[T] {
	for i := range n.waits {
		if n.waits[i].gate == g {
			return &n.waits[i]
		}
	}
	return nil
}

func (o *Order[T]) leaveGates(n *Node[T], except []*Gate[T]) {
	for i := len(n.waits) - 1; i >= 0; i-- {
		w := n.waits[i]
		g := w.gate
		if slices.Contains(except, g) {
			continue
		}
		last := len(g.sleepers) - 1
		g.sleepers[w.index] = g.sleepers[last]
		g.sleepers[w.index].place(g).index = w.index
		g.sleepers[last], g.sleepers = nil, g.sleepers[:last]
		n.waits = slices.Delete(n.waits, i, i+1)
		if n.mask.meets(g.bit) { // the bit may go to another gate at once
			n.mask = n.mask.minus(g.bit)
			o.Touch(n)
		}
		if last == 0 {
			o.Close(g)
			o.taken, g.bit, g.sleepers = o.taken.minus(g.bit), mask{}, nil
			o.emptied(g)
		}
	}
}
