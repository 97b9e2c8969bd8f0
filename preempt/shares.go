package preempt

import (
	"errors"
	"fmt"

	"github.com/berth-scheduler/berth/internal/units"
	"github.com/berth-scheduler/berth/resources"
)

// Errors of [IdealShares].
var (
	// ErrInvalidLoad reports a tree of loads that is malformed.
	ErrInvalidLoad = errors.New("invalid load")
	// ErrInvalidShareOptions reports an option outside its range.
	ErrInvalidShareOptions = errors.New("invalid share options")
)

// A Load is a queue, what it uses and wants, and the queues below it. It is
// plain data, which [IdealShares] only reads.
type Load struct {
	// Name is unique in the whole tree; a queue's path will do.
	Name string
	// Guarantee is the queue's floor. In a resource that it does not name, a
	// leaf has none and a parent has the sum of its children's.
	Guarantee resources.Limit
	// Weight is from 0 to a million, and is rounded to three decimals. If one
	// sibling has a weight, all share by weight what is beyond their
	// guarantees, and nil means 1. If none has, they share it by guarantee.
	Weight *float64
	// Max is the queue's limit.
	Max resources.Limit
	// Used counts a leaf's runs and holds, and Pending what it wants on top of
	// those. A parent leaves both empty and has the sums of its children's.
	Used, Pending resources.Vector
	// Protected is a leaf's disable flag, after inheritance. It has no effect
	// on a parent.
	Protected bool
	Children  []Load
}

// ShareOptions tune [IdealShares]. The zero value lifts queues to their
// guarantees, and does so in one round.
type ShareOptions struct {
	// Rebalance lets a leaf's ideal share rise above both its guarantee and
	// what it uses, so that borrowers take from each other until they have
	// borrowed in proportion to their weights, or else their guarantees.
	Rebalance bool
	// DeadZonePercent spares a leaf that is at most this far above its
	// guarantee, unless a leaf that is owed something is more than this far
	// below its own.
	DeadZonePercent int
	// CapPercent is the most that a round takes, as a part of the total.
	// Zero is no cap.
	CapPercent int
	// DampingPercent is the part of what is due, after the cap, that a round
	// takes. Zero takes all, as does 100.
	DampingPercent int
}

func (o ShareOptions) check() error {
	for _, option := range []struct {
		name    string
		percent int
	}{
		{"DeadZonePercent", o.DeadZonePercent},
		{"CapPercent", o.CapPercent},
		{"DampingPercent", o.DampingPercent},
	} {
		if option.percent < 0 || option.percent > 100 {
			return fmt.Errorf("%w: %s is %d, not 0 to 100", ErrInvalidShareOptions, option.name, option.percent)
		}
	}
	return nil
}

// A QueueShare is one queue's part of [Shares]. It is an immutable value.
type QueueShare struct {
	// Ideal is what the queue would use once preemption had settled. A
	// parent's is the sum of its children's.
	Ideal resources.Vector
	// Preemptable and Untouchable divide what the queue uses above its
	// guarantee into what its leaves can give and what protection keeps.
	Preemptable, Untouchable resources.Vector
	// Take is what one round takes from a leaf, or from all the leaves below
	// a parent: usage above the ideal, after dead zone, cap and damping.
	Take resources.Vector
}

// Shares is the result of [IdealShares]. It is immutable and safe for
// concurrent use. The zero value knows no queue.
type Shares struct {
	index   map[string]int // of a queue, by name
	leaves  []bool
	columns []shareColumn
}

// A shareColumn holds every queue's share of one resource.
type shareColumn struct {
	resource string
	budget   int64 // the cap on a round
	cells    []shareCell
}

type shareCell struct{ ideal, preemptable, untouchable, take int64 }

// IdealShares divides total among a tree of queues, each resource on its own.
//
// A queue first keeps what cannot be taken from it: its usage up to its
// guarantee, and its untouchable extra. These floors stand even if they exceed
// a limit or the total. The rest of its parent's share fills it and its
// siblings to one level, relative to their guarantees, but none beyond its
// limit or what its leaves can use. Siblings without a guarantee share equally
// what is then left. Indivisible units go to the largest remainders, and among
// equals to the earlier sibling.
//
// Siblings that have weights are filled in that way only up to their
// guarantees. What is beyond those goes by weight, and siblings of weight zero
// share equally what no other wants.
//
// The arithmetic is exact, and the cost is O(n log n) in queues for each
// resource. The error wraps [ErrInvalidLoad], [ErrInvalidShareOptions] or, if
// usage or sibling guarantees do not add up within an int64,
// [resources.ErrOverflow].
func IdealShares(total resources.Vector, root Load, opts ShareOptions) (Shares, error) {
	if err := opts.check(); err != nil {
		return Shares{}, err
	}
	tree, err := flattenLoads(&root)
	if err != nil {
		return Shares{}, err
	}
	shares := Shares{index: tree.index, leaves: make([]bool, len(tree.queues))}
	for i, q := range tree.queues {
		shares.leaves[i] = q.isLeaf()
	}
	for _, resource := range tree.resources(total) {
		column, err := tree.divide(resource, rawAmount(total, resource), opts)
		if err != nil {
			return Shares{}, err
		}
		shares.columns = append(shares.columns, column)
	}
	return shares, nil
}

// Of returns the share of the named queue, which is empty if there is none.
// It builds the vectors on each call, so that queues nobody asks about cost
// no allocation.
func (s Shares) Of(name string) QueueShare {
	i, ok := s.index[name]
	if !ok {
		return QueueShare{}
	}
	return QueueShare{
		Ideal:       s.vector(i, func(c shareCell) int64 { return c.ideal }),
		Preemptable: s.vector(i, func(c shareCell) int64 { return c.preemptable }),
		Untouchable: s.vector(i, func(c shareCell) int64 { return c.untouchable }),
		Take:        s.vector(i, func(c shareCell) int64 { return c.take }),
	}
}

func (s Shares) vector(queue int, field func(shareCell) int64) resources.Vector {
	amounts := make([]resources.Amount, 0, 8)
	for _, column := range s.columns {
		if raw := field(column.cells[queue]); raw > 0 {
			amounts = append(amounts, units.Amount(column.resource, raw))
		}
	}
	// New cannot fail: the names are distinct and came out of vectors.
	v, _ := resources.New(amounts...)
	return v
}

func rawAmount(v resources.Vector, resource string) int64 { return units.Raw(v.Get(resource)) }

func rawLimit(l resources.Limit, resource string, unnamed int64) int64 {
	if bound, ok := l.Get(resource); ok {
		return units.Raw(bound)
	}
	return unnamed
}
