package rank

import "slices"

// Marks is a set of up to 128 marks, whose meaning is the caller's. Unlike an array, it stays in registers.
type Marks struct{ low, high uint64 }

// Mark returns the set of just the i'th mark, for i below 64.
func Mark(i uint) Marks { return Marks{low: 1 << i} }

// MarksBelow returns the first n marks, for n below 64.
func MarksBelow(n uint) Marks { return Marks{low: 1<<n - 1} }

// With returns the marks that either has.
func (m Marks) With(o Marks) Marks { return Marks{m.low | o.low, m.high | o.high} }

// Without returns the marks that o lacks.
func (m Marks) Without(o Marks) Marks { return Marks{m.low &^ o.low, m.high &^ o.high} }

// Only returns the marks that both have.
func (m Marks) Only(o Marks) Marks { return Marks{m.low & o.low, m.high & o.high} }

// Meets reports whether both have a mark in common.
func (m Marks) Meets(o Marks) bool { return m.low&o.low|m.high&o.high != 0 }

// IsZero reports whether the set is empty.
func (m Marks) IsZero() bool { return m == Marks{} }

// FirstMissing returns the lowest mark that m lacks, or none.
func (m Marks) FirstMissing() Marks {
	if bit := ^m.low & (m.low + 1); bit != 0 {
		return Marks{low: bit}
	}
	return Marks{high: ^m.high & (m.high + 1)}
}

// A Size is what a request needs, or what there is room for, in up to five measures.
type Size [5]int64

// Fits reports whether no part of s is larger than that of room.
func (s *Size) Fits(room *Size) bool {
	return s[0] <= room[0] && s[1] <= room[1] && s[2] <= room[2] && s[3] <= room[3] && s[4] <= room[4]
}

// FitsAny reports whether s fits one of the rooms.
func (s *Size) FitsAny(rooms []Size) bool {
	for i := range rooms {
		if s.Fits(&rooms[i]) {
			return true
		}
	}
	return false
}

// Min returns the lesser of each part.
func (s Size) Min(o Size) Size {
	return Size{min(s[0], o[0]), min(s[1], o[1]), min(s[2], o[2]), min(s[3], o[3]), min(s[4], o[4])}
}

// Max returns the greater of each part.
func (s Size) Max(o Size) Size {
	return Size{max(s[0], o[0]), max(s[1], o[1]), max(s[2], o[2]), max(s[3], o[3]), max(s[4], o[4])}
}

// Sized is a size under one mark.
type Sized struct {
	Mark Marks
	Size Size
}

// Marks returns those of a request.
func (n *Node) Marks() Marks { return n.marks }

// SetMarks replaces the marks of a request.
func (t *Tree) SetMarks(request *Node, marks Marks) {
	if request.marks != marks {
		t.changeMarks(request, marks)
	}
}

func (t *Tree) changeMarks(request *Node, marks Marks) {
	what := ofMarks
	if marks.Only(request.sized) != request.marks.Only(request.sized) {
		what |= ofSizes
	}
	request.marks = marks
	t.soil(request, what)
}

// SetSizes gives a request its size under each mark that an [Offer] may name. The tree keeps a copy.
func (t *Tree) SetSizes(request *Node, sizes []Sized) {
	if slices.Equal(request.sizes, sizes) {
		return
	}
	request.sizes, request.sized = append(request.sizes[:0], sizes...), Marks{}
	for i := range sizes {
		request.sized = request.sized.With(sizes[i].Mark)
	}
	t.soil(request, ofSizes)
}
