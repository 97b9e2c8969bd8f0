package placementtest

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/placement"
)

// A trial is what the checks of sets, orders and constraints share. It sees each as a set.
type trial struct {
	subject
	newSet func() placement.Set
	// about says whose set it is, and prepare adds that work to the new history. Both may be zero.
	about   string
	prepare func(*history) error
	// shapeless plug-ins answer alike for every shape.
	shapeless bool
	// inspect is a further check of each first answer, which veteran has given.
	inspect func(q *question, veteran placement.Set)

	history   *history
	questions []*question
	// The veteran is asked everything. So is its twin, if it learns.
	veteran, twin placement.Set
}

func (t *trial) run() (err error) {
	defer t.report(&err)
	if t.history, err = newHistory(t.options); err != nil {
		return badOptions(err)
	}
	if t.prepare != nil {
		if err := t.prepare(t.history); err != nil {
			return badOptions(err)
		}
	}
	t.veteran, t.twin = t.newSet(), t.newSet()
	if err := validate(t.veteran); err != nil {
		return fmt.Errorf("placementtest: %w", err)
	}
	for t.askAboutThePresent(); t.history.step < t.options.Steps; t.askAboutThePresent() {
		if err := t.history.advance(); err != nil {
			return badOptions(err)
		}
	}
	for _, q := range shuffled(t.history.random, t.questions) {
		t.compare(q, q.View(), t.askVeteran(q, q.View()))
	}
	t.askInPairs()
	shared := t.newSet()
	return atOnce(t.subject, t.history.random, t.questions, func(q *question) {
		t.compareOverlapped(q, q.ask(shared, q.View()), "asked by several goroutines")
	})
}

func (t *trial) askAboutThePresent() {
	h := t.history
	shapes := h.shapes
	if t.shapeless {
		shapes = []*placement.Shape{nil}
	}
	for _, assume := range []assumption{{}, pick(h.random, assumptions())} {
		for _, shape := range shapes {
			// The ledger's own view stays equal to itself while its state changes, as a draft's does.
			q, v := &question{state: h.state, assume: assume, shape: shape, about: t.about}, h.ledger.View()
			q.answer = t.askVeteran(q, v)
			t.inspect(q, t.veteran)
			t.compare(q, v, q.answer)
			t.questions = append(t.questions, q)
		}
	}
}

// askVeteran first breaks an answer off, as nearly every real search does.
func (t *trial) askVeteran(q *question, v placement.View) []string {
	most := 1 + t.history.random.IntN(3)
	first, whole := q.read(q.open(t.veteran, v), v, most), q.ask(t.veteran, v)
	if t.options.Learns {
		q.read(q.open(t.twin, v), v, most)
	} else if !slices.Equal(first, whole[:min(most, len(whole))]) {
		t.differs(q, "is not pure", shown(fmt.Sprintf("asked for up to %d, it answers", most), first), shown("asked again, for all", whole))
	}
	return whole
}

// compare checks the veteran's answer.
func (t *trial) compare(q *question, v placement.View, got []string) {
	if t.options.Learns {
		if want := q.ask(t.twin, v); !slices.Equal(want, got) {
			q.fail("is not deterministic", shown("one answers", want), shown("another, after the same questions", got))
		}
	} else if want := q.ask(t.newSet(), v); !slices.Equal(want, got) {
		t.differs(q, "is not pure", shown("a new one answers", want), shown("one that was asked before", got))
	}
}

// differs reports two answers that should be equal. Chance would explain any such pair, so it looks for that first.
func (t *trial) differs(q *question, verdict string, details ...string) {
	t.requireDeterminism(q)
	q.fail(verdict, details...)
}

func (t *trial) requireDeterminism(q *question) {
	first := q.ask(t.newSet(), q.View())
	for range determinismTries {
		if other := q.ask(t.newSet(), q.View()); !slices.Equal(first, other) {
			q.fail("is not deterministic", shown("a new one answers", first), shown("another new one", other))
		}
	}
}

// askInPairs puts a second question before it reads the answer to the first.
// That finds a shared buffer without leaving it to the goroutines' luck.
func (t *trial) askInPairs() {
	for pair := range slices.Chunk(shuffled(t.history.random, t.questions), 2) {
		q, other := pair[0], pair[len(pair)-1]
		nodes := q.open(t.veteran, q.View())
		other.ask(t.veteran, other.View())
		t.compareOverlapped(q, q.read(nodes, q.View(), 0), "asked again before this answer was read")
	}
}

func (t *trial) compareOverlapped(q *question, got []string, how string) {
	if !t.options.Learns && !slices.Equal(q.answer, got) {
		q.fail("is not safe for concurrent use", shown("asked alone, it answers", q.answer), shown(how, got))
	}
}
