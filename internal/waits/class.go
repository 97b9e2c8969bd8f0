package waits

import (
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/berth-scheduler/berth/internal/rank"
	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A class is the shapes that may go on the same nodes and are of about the same size. Real jobs differ
// in their requests, so a gate for each shape would make every freed node cost as much as the backlog.
type class struct {
	family *family
	bucket bucket
	shape  *placement.Shape // one of them
	gates  []*gate
}

// A bucket has the order of magnitude of each part of a size.
type bucket [resourceLanes]uint8

// anySize is the bucket for all sizes that come after a family has maxBuckets.
func anySize() bucket { return bucket{math.MaxUint8} }

// maxBuckets bounds the work for each freed node, and leaves marks for other gates.
const maxBuckets = 64

// A family is the classes that differ only in their size.
type family struct {
	key     string
	classes map[bucket]*class
}

// classes holds the families that have gates, by their key.
type classes struct {
	families map[string]*family
	last     found // one turn mostly asks several times about one shape
}

// found is the class of a shape, which may be nil, with its size.
type found struct {
	shape *placement.Shape
	class *class
	size  rank.Size
}

// describe returns the key of a shape's family, and its size. Resources that a size has no room for are in the key.
func describe(shape *placement.Shape, key []byte) (_ []byte, size rank.Size) {
	key = shape.AppendPlace(key)
	for i, demand := 0, shape.Demand(); i < demand.Len(); i++ {
		a := demand.At(i)
		key = append(append(key, ','), a.Name()...)
		if i < resourceLanes {
			size[i] = units.Raw(a)
		} else {
			key = strconv.AppendInt(append(key, '='), units.Raw(a), 10)
		}
	}
	return key, size
}

func bucketOf(size rank.Size) (b bucket) {
	for i, amount := range size[:resourceLanes] {
		b[i] = uint8(bits.Len64(uint64(amount)))
	}
	return b
}

// find returns a shape's class, or nil if it has none yet, and its size.
func (cs *classes) find(shape *placement.Shape) (*class, rank.Size) {
	if cs.last.shape != shape {
		key, size := describe(shape, make([]byte, 0, 128))
		cs.last = found{shape: shape, size: size}
		if f := cs.families[string(key)]; f != nil {
			if cs.last.class = f.classes[bucketOf(size)]; cs.last.class == nil {
				cs.last.class = f.classes[anySize()]
			}
		}
	}
	return cs.last.class, cs.last.size
}

// add makes a class for a shape that has none.
func (cs *classes) add(shape *placement.Shape) *class {
	key, size := describe(shape, nil)
	f := cs.families[string(key)]
	if f == nil {
		f = &family{key: string(key), classes: map[bucket]*class{}}
		cs.families[f.key] = f
	}
	c := &class{family: f, bucket: bucketOf(size), shape: shape}
	if len(f.classes) >= maxBuckets {
		c.bucket = anySize()
	}
	f.classes[c.bucket], cs.last = c, found{}
	return c
}

// drop takes a gate from its class, if it has one.
func (cs *classes) drop(g *gate) {
	c := g.key.class
	if c == nil {
		return
	}
	if c.gates = slices.DeleteFunc(c.gates, func(other *gate) bool { return other == g }); len(c.gates) > 0 {
		return
	}
	cs.last = found{}
	delete(c.family.classes, c.bucket)
	if len(c.family.classes) == 0 {
		delete(cs.families, c.family.key)
	}
}

// roomIn returns the largest size of the class's family that there is room for, or false if one of the other resources is lacking.
func (c *class) roomIn(largestOf func(resource string) resources.Amount) (room rank.Size, ok bool) {
	for i, demand := 0, c.shape.Demand(); i < demand.Len(); i++ {
		a := demand.At(i)
		largest := units.Raw(largestOf(a.Name()))
		if i < resourceLanes {
			room[i] = largest
		} else if largest < units.Raw(a) {
			return room, false
		}
	}
	return room, true
}

// partOf returns how much of a resource a size of the class's family has.
func (c *class) partOf(size *rank.Size, resource string) resources.Amount {
	demand := c.shape.Demand()
	for i := range min(demand.Len(), resourceLanes) {
		if demand.At(i).Name() == resource {
			return units.Amount(resource, size[i])
		}
	}
	return demand.Get(resource)
}
