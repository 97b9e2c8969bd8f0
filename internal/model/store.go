package model

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth"
)

// A store is the host's database, which only Save writes to.
type store struct {
	values map[string][]byte
	// foreign says that it has the records of another Scheduler, which the present one has not read.
	foreign bool
}

var errDisk = errors.New("the disk has failed")

func (s *store) write(records []berth.Record) error {
	holdThat(len(records) > 0, "Save writes nothing")
	holdThat(slices.IsSortedFunc(records, func(a, b berth.Record) int { return strings.Compare(a.Key, b.Key) }), "Save's records are not sorted")
	if s.values == nil || s.foreign {
		s.values, s.foreign = map[string][]byte{}, false
	}
	for _, r := range records {
		if r.Value == nil {
			delete(s.values, r.Key)
		} else {
			s.values[r.Key] = r.Value
		}
	}
	return nil
}

// maybeSave lets changes pile up, saves them, or fails to.
func (w *world) maybeSave() {
	switch w.random.IntN(8) {
	case 0:
		w.stored()
	case 1, 2:
		must(w.s.Save(w.store.write))
	case 3:
		w.failToSave()
	}
}

// failToSave has a write fail, which the store may have taken all the same.
func (w *world) failToSave() {
	taken, panics, called := w.oneIn(2), w.oneIn(3), false
	defer func() {
		if p := recover(); p != nil && p != any(errDisk) {
			panic(p)
		}
	}()
	err := w.s.Save(func(records []berth.Record) error {
		called = true
		w.counts["save failed"]++
		if taken {
			must(w.store.write(records))
		}
		if panics {
			panic(errDisk)
		}
		return errDisk
	})
	holdThat(errors.Is(err, errDisk) == called, "Save's write was called: %v, and it returns %v", called, err)
}

// stored saves, and returns the facts in the store. They must bring back the whole state.
func (w *world) stored() berth.Facts {
	must(w.s.Save(w.store.write))
	must(w.s.Save(func(records []berth.Record) error {
		return errors.New("nothing has changed, and Save writes " + records[0].Key)
	}))
	w.counts["saved"]++
	facts, err := berth.ReadRecords(maps.All(w.store.values))
	must(err)
	restored, err := berth.Restore(w.now, w.config, withRules(facts))
	must(err)
	want, got := canonical(w.s.Facts()), canonical(restored.Facts())
	holdThat(got == want, "L10: the Scheduler has:\n%s\nand its records:\n%s", want, got)

	// Restore ignores some records whose owner has gone, so those would not show above.
	var whole store
	must(w.s.Fork().Save(whole.write))
	holdThat(maps.EqualFunc(whole.values, w.store.values, slices.Equal), "the store has %s, and a first Save puts %s", w.store.values, whole.values)
	return facts
}

// factsOrRecords returns those facts, or now and then the ones in the store.
func (w *world) factsOrRecords(facts berth.Facts) berth.Facts {
	if !w.oneIn(2) {
		return facts
	}
	w.counts["read from records"]++
	return w.stored()
}
