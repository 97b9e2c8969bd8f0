package placement

import (
	"github.com/berth-scheduler/berth/placement/internal/table"
)

// A Cursor lets a user's own index follow the nodes at a cost that depends on
// what changed. The zero value has seen nothing. It belongs to one goroutine.
type Cursor struct {
	origin *life
	seen   table.Cursor
}

// Advance moves the cursor to v, which may be any view of the same ledger. It
// calls put for each node that may differ from what the cursor saw last, and
// drop for each [Node.Index] that no longer has a node. If v is of another
// ledger, or a function is nil, it calls neither and returns false: the index must begin again.
func (c *Cursor) Advance(v View, put func(NodeState), drop func(index int)) bool {
	if put == nil || drop == nil || c.origin != nil && c.origin != v.state().origin {
		return false
	}
	c.origin = v.state().origin
	v.state().written.Diff(&c.seen, func(slot int) {
		if state, ok := v.known(v.state().nodes.Get(slot)); ok {
			put(state)
		} else {
			drop(slot)
		}
	})
	return true
}
