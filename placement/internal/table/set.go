package table

// Set gives a slot a row. It is for a sparse table, which keeps no row that is the zero value.
func Set[T comparable](t *Table[T], w *Writer, slot int, row T) {
	var zero T
	switch had := t.Get(slot) != zero; {
	case had && row == zero:
		t.Remove(w, slot)
	case had:
		*t.Edit(w, slot) = row
	case row != zero:
		*t.Insert(w, slot) = row
	}
}
