package seat

import "github.com/berth-scheduler/berth/placement"

// Wanted is needs that are sorted at most once, however often a [Counter] is asked about them.
type Wanted struct {
	Needs []placement.Need

	sorted  bool
	byShape []placement.Batch
	parts   []Part
}

// Batches returns one for each shape.
func (w *Wanted) Batches() []placement.Batch {
	w.sort()
	return w.byShape
}

// Parts is the function [Parts] of the needs.
func (w *Wanted) Parts() []Part {
	w.sort()
	return w.parts
}

func (w *Wanted) sort() {
	if !w.sorted {
		w.sorted, w.byShape, w.parts = true, batches(w.Needs), Parts(w.Needs)
	}
}

func batches(needs []placement.Need) (list []placement.Batch) {
	index, at := map[*placement.Shape]int{}, 0
	var last *placement.Shape
	for _, need := range needs {
		if shape := need.Shape(); shape != last {
			var known bool
			if at, known = index[shape]; !known {
				at, index[shape] = len(list), len(list)
				list = append(list, placement.Batch{Need: need})
			}
			last = shape
		}
		list[at].Count++
	}
	return list
}
