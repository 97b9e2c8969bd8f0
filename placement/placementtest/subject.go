package placementtest

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
)

// A subject is the plug-in that is on trial, as errors speak of it.
type subject struct {
	kind    string
	options Options
}

// determinismTries is how many new plug-ins must agree before a difference is not put down to chance.
const determinismTries = 200

func badOptions(err error) error { return fmt.Errorf("placementtest: options: %w", err) }

// report is deferred, and turns a fault into an error.
func (s subject) report(err *error) {
	switch p := recover().(type) {
	case nil:
	case fault:
		when := fmt.Sprintf("seed %d, step %d: %s", s.options.Seed, p.at.step, p.at.happened)
		lines := []string{fmt.Sprintf("placementtest: the %s %s", s.kind, p.verdict), when}
		if p.at.about != "" {
			lines = append(lines, "for "+p.at.about)
		}
		if p.at.shape != nil {
			lines = append(lines, fmt.Sprintf("asked about the shape {%v}", p.at.shape))
		}
		if p.at.assume.Assumption != 0 {
			lines = append(lines, "on a view that assumes "+p.at.assume.name)
		}
		*err = errors.New(strings.Join(append(lines, p.details...), "\n\t"))
	default:
		*err = fmt.Errorf("placementtest: seed %d: making the %s, or a constraint of the tasks, panics with: %v", s.options.Seed, s.kind, p)
	}
}

func shuffled[T any](random *rand.Rand, list []T) []T {
	list = slices.Clone(list)
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// atOnce has several goroutines ask every question, each in its own order.
// They share nothing but the plug-in, since a lock would hide its races.
func atOnce[Q any](s subject, random *rand.Rand, questions []Q, ask func(Q)) error {
	const proposers = 4
	var lists [proposers][]Q
	for i := range lists {
		lists[i] = shuffled(random, questions)
	}
	errs := make([]error, proposers)
	var group sync.WaitGroup
	for i, list := range lists {
		group.Go(func() {
			defer s.report(&errs[i])
			for _, q := range list {
				ask(q)
			}
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}
