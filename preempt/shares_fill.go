package preempt

import (
	"cmp"
	"math/bits"
	"slices"
)

// A basin is one queue's stake in one resource while its parent's share is divided.
type basin struct {
	guarantee, floor, ceiling int64
	weight                    int64 // in thousandths, or unweighted
}

// unweighted is the weight of siblings that share by their guarantees.
const unweighted = -1

// A stage of the filling begins when all layers of the one before are full.
type stage uint8

const (
	byGuarantee stage = iota
	byWeight
	equally
)

// A layer is a part of a basin that fills at one rate. It holds clamp(level × rate, from, to) − from, so it may be empty.
type layer struct {
	stage          stage
	rate, from, to int64
}

func (b basin) layers() [2]layer {
	if b.weight == unweighted {
		return [2]layer{layerOf(byGuarantee, b.guarantee, b.floor, b.ceiling)}
	}
	// A floor above the guarantee is borrowed, so it counts against the queue's weight.
	top := max(b.floor, min(b.ceiling, b.guarantee))
	within := min(top, b.guarantee)
	return [2]layer{{byGuarantee, b.guarantee, b.floor, top}, layerOf(byWeight, b.weight, top-within, b.ceiling-within)}
}

func layerOf(s stage, rate, from, to int64) layer {
	if rate == 0 {
		return layer{equally, 1, from, to}
	}
	return layer{s, rate, from, to}
}

// A waterline is the level, amount ÷ rate, at which a layer starts to fill, or is full.
type waterline struct {
	amount, rate int64
	stage        stage
	full         bool
}

func (l layer) bottom() waterline { return waterline{l.from, l.rate, l.stage, false} }
func (l layer) top() waterline    { return waterline{l.to, l.rate, l.stage, true} }

func compareLevels(a, b waterline) int {
	if a.stage != b.stage {
		return cmp.Compare(a.stage, b.stage)
	}
	return compareProducts(a.amount, b.rate, b.amount, a.rate)
}

// A reservoir is the basins of siblings, which fill to one level. It remembers where the
// water stands, so that after a change it only looks at the lines which the level crosses.
type reservoir struct {
	lines []waterline // the lowest first
	// floors is the sum of the basins'. It and the sum of the rates must be at most MaxInt64.
	floors int64
	// The water is at or above the first lines, so many as are submerged. Layers with
	// the rate rising in all are filling there, and share what was poured plus lifted.
	submerged              int
	rising, lifted, poured int64
}

// reset empties a reservoir, and gives it other basins.
func (r *reservoir) reset(basins []basin) {
	*r = reservoir{lines: slices.Grow(r.lines[:0], 2*len(basins))}
	for _, b := range basins {
		r.floors += b.floor
		for _, l := range b.layers() {
			if l.from < l.to {
				r.lines = append(r.lines, l.bottom(), l.top())
			}
		}
	}
	slices.SortFunc(r.lines, compareLevels)
}

// replace changes one basin. The ceilings of all must add up to less than MaxInt64.
func (r *reservoir) replace(before, after basin) {
	r.floors += after.floor - before.floor
	for _, l := range before.layers() {
		if l.from < l.to {
			r.erase(l.bottom())
			r.erase(l.top())
		}
	}
	for _, l := range after.layers() {
		if l.from < l.to {
			r.draw(l.bottom())
			r.draw(l.top())
		}
	}
}

func (r *reservoir) draw(line waterline) {
	i, _ := slices.BinarySearchFunc(r.lines, line, compareLevels)
	if r.lines = slices.Insert(r.lines, i, line); i < r.submerged {
		r.cross(line, 1)
	}
}

func (r *reservoir) erase(line waterline) {
	i, _ := slices.BinarySearchFunc(r.lines, line, compareLevels)
	i += slices.Index(r.lines[i:], line)
	if r.lines = slices.Delete(r.lines, i, i+1); i < r.submerged {
		r.cross(line, -1)
	}
}

// cross counts a line as submerged, or with a sign of -1 as no longer so.
func (r *reservoir) cross(line waterline, sign int64) {
	if r.submerged += int(sign); line.full {
		sign = -sign
	}
	r.rising, r.lifted = r.rising+sign*line.rate, r.lifted+sign*line.amount
}

// pour moves the water to where the basins hold an amount, which is no less than their floors, or are all full.
func (r *reservoir) pour(amount int64) {
	r.poured = amount - r.floors
	for r.submerged > 0 && !r.reaches(r.lines[r.submerged-1]) {
		r.cross(r.lines[r.submerged-1], -1)
	}
	for r.submerged < len(r.lines) && r.reaches(r.lines[r.submerged]) {
		r.cross(r.lines[r.submerged], 1)
	}
}

// water returns what the layers that are filling share.
func (r *reservoir) water() int64 { return r.poured + r.lifted }

// reaches reports whether the water is at or above a line that is next to it.
func (r *reservoir) reaches(line waterline) bool {
	return r.water() >= 0 && compareProducts(line.amount, r.rising, r.water(), line.rate) <= 0
}

// holds returns what one of the basins has without its part of the water, and the rate by which it shares in that.
func (r *reservoir) holds(b basin) (amount, rate int64) {
	amount = b.floor
	for _, l := range b.layers() {
		switch {
		case l.from == l.to || r.submerged == 0:
		case compareLevels(l.top(), r.lines[r.submerged-1]) <= 0:
			amount += l.to - l.from
		case compareLevels(l.bottom(), r.lines[r.submerged-1]) <= 0:
			amount, rate = amount-l.from, l.rate
		}
	}
	return amount, rate
}

// shareOf returns what one of the basins has, rounded down.
func (r *reservoir) shareOf(b basin) int64 {
	amount, rate := r.holds(b)
	if rate == 0 {
		return amount
	}
	part, _ := mulDiv(r.water(), rate, r.rising)
	return amount + part
}

// A portion is what one member gets of an amount that is split by weight.
type portion struct {
	member int
	weight int64
	amount int64
	rest   uint64 // what rounding down cost it, over the sum of the weights
}

// apportion splits amount among portions whose weights add up to weight. The
// units that rounding leaves over go to the largest remainders, and among
// equals to the first members. It reorders portions.
func apportion(portions []portion, amount, weight int64) {
	left := amount
	for i := range portions {
		p := &portions[i]
		p.amount, p.rest = mulDiv(amount, p.weight, weight)
		left -= p.amount
	}
	if left == 0 {
		return
	}
	slices.SortFunc(portions, func(a, b portion) int {
		return cmp.Or(cmp.Compare(b.rest, a.rest), cmp.Compare(a.member, b.member))
	})
	for i := range portions[:left] {
		portions[i].amount++
	}
}

// mulDiv divides amount × part by whole, for part ≤ whole.
func mulDiv(amount, part, whole int64) (quotient int64, remainder uint64) {
	hi, lo := bits.Mul64(uint64(amount), uint64(part))
	q, r := bits.Div64(hi, lo, uint64(whole))
	return int64(q), r
}

// compareProducts compares a × b with c × d in 128 bits.
func compareProducts(a, b, c, d int64) int {
	leftHi, leftLo := bits.Mul64(uint64(a), uint64(b))
	rightHi, rightLo := bits.Mul64(uint64(c), uint64(d))
	low, borrow := bits.Sub64(leftLo, rightLo, 0)
	high, borrow := bits.Sub64(leftHi, rightHi, borrow)
	return int(min(high|low, 1)) - 2*int(borrow) // with no branch, since a sort could not foresee one
}
