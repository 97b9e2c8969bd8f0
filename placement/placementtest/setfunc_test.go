package placementtest_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/placement/placementtest"
)

type request = placement.Request

func ofSetFunc(newFunc func() placement.SetFunc) check {
	return func(o placementtest.Options) error { return placementtest.CheckSetFunc(newFunc, o) }
}

func ofStatelessSetFunc(f placement.SetFunc) check {
	return ofSetFunc(func() placement.SetFunc { return f })
}

func firstRack(r request) placement.Set { return placement.Domain(r.Set, "rack", "r1") }

// rackForAMinute is sound. The faults below are slips in writing it.
func rackForAMinute(r request) (placement.Set, time.Duration) {
	if r.Waited < time.Minute {
		return firstRack(r), time.Minute - r.Waited
	}
	return nil, 0
}

// afterAMinute gives a set only once the request has held out, so a check must follow it that far.
func afterAMinute(newSet func() setFunc) check {
	return ofStatelessSetFunc(func(r request) (placement.Set, time.Duration) {
		if r.Waited < time.Minute {
			return rackForAMinute(r)
		}
		return newSet(), 0
	})
}

const tooEarly = "the set function changes its answer before its holdOut ends"

var setFuncFaults = []plantedFault{
	{"a holdOut that does not count down", tooEarly, ofStatelessSetFunc(func(r request) (placement.Set, time.Duration) {
		if r.Waited < time.Minute {
			return firstRack(r), time.Minute
		}
		return nil, 0
	}), false},
	{"a holdOut that is a nanosecond too long", tooEarly, ofStatelessSetFunc(func(r request) (placement.Set, time.Duration) {
		if r.Waited < time.Minute {
			return firstRack(r), time.Minute - r.Waited + 1
		}
		return nil, 0
	}), false},
	{"a holdOut that skips a level", tooEarly, ofStatelessSetFunc(func(r request) (placement.Set, time.Duration) {
		if r.Waited < 59*time.Second {
			return placement.Among(r.Set, "n1"), time.Minute - r.Waited
		}
		return rackForAMinute(r)
	}), false},
	{"a holdOut that ends early with the same set", tooEarly, ofStatelessSetFunc(func(r request) (placement.Set, time.Duration) {
		if r.Waited < time.Minute {
			return firstRack(r), time.Hour - r.Waited
		}
		return firstRack(r), 0
	}), false},
	{"a forgotten holdOut", "changes an answer that was final", ofStatelessSetFunc(func(r request) (placement.Set, time.Duration) {
		set, _ := rackForAMinute(r)
		return set, 0
	}), false},
	{"a holdOut of zero at its last moment", "changes an answer that was final", ofStatelessSetFunc(func(r request) (placement.Set, time.Duration) {
		if r.Waited <= time.Minute {
			return firstRack(r), time.Minute - r.Waited
		}
		return nil, 0
	}), false},
	{"a holdOut after a final answer", "changes an answer that was final", ofStatelessSetFunc(func(r request) (placement.Set, time.Duration) {
		return firstRack(r), r.Waited - 24*time.Hour
	}), false},
	{"a holdOut with jitter", "the set function is not deterministic", ofStatelessSetFunc(func(r request) (placement.Set, time.Duration) {
		return firstRack(r), time.Minute + rand.N(time.Second)
	}), true},
	{"a set function that counts missed chances", "the set function is not pure", ofSetFunc(func() placement.SetFunc {
		var missed atomic.Int64
		return func(r request) (placement.Set, time.Duration) {
			if missed.Add(1) <= 3 {
				return firstRack(r), time.Second
			}
			return nil, 0
		}
	}), false},
	{"a set function that expects waits to grow", "the set function is not pure", ofSetFunc(func() placement.SetFunc {
		var gaveUp sync.Map
		return func(r request) (placement.Set, time.Duration) {
			if _, ok := gaveUp.Load(r.Task); ok || r.Waited >= 1000*time.Hour {
				gaveUp.Store(r.Task, true)
				return nil, 0
			}
			return firstRack(r), 1000*time.Hour - r.Waited
		}
	}), false},
	{"a set function with scratch", "the set function is not safe for concurrent use", ofSetFunc(func() placement.SetFunc {
		var scratch atomic.Value
		return func(r request) (placement.Set, time.Duration) {
			scratch.Store(r)
			runtime.Gosched()
			return rackForAMinute(scratch.Load().(request))
		}
	}), true},
	{"a set function that forgets gangs", "the set function panics\n\tseed 0, step 0: the nodes have joined\n\tfor the gang",
		ofStatelessSetFunc(func(r request) (placement.Set, time.Duration) {
			rack, _ := r.Task.Label("rack")
			return placement.Domain(r.Set, "rack", rack), 0
		}), false},
	{"a set function that narrows nothing", "returns a set that is not valid", ofStatelessSetFunc(func(request) (placement.Set, time.Duration) {
		return placement.Domain(nil, "rack", "r1"), 0
	}), false},
	{"a late set with a nil node", "offers a nil node", afterAMinute(func() setFunc {
		return func(view, shape) nodes { return slices.Values([]*placement.Node{nil}) }
	}), false},
	{"a late set that takes turns", "the set function's set is not pure", afterAMinute(roundRobin), false},
	{"a late set that ignores yield", "the set function's set goes on after yield has returned false", afterAMinute(func() setFunc {
		return func(v view, s shape) nodes {
			return func(yield func(*placement.Node) bool) {
				for n := range scan(v, s) {
					yield(n)
				}
			}
		}
	}), false},
	{"a set function that cannot be made", "making the set function", ofSetFunc(func() placement.SetFunc { panic("no configuration") }), false},
}

func TestSoundSetFuncsPass(t *testing.T) {
	locality := &placement.Locality{Nodes: []string{"n2", "n7"}, NodeWait: 3 * time.Second, RackWait: time.Hour}
	for name, f := range map[string]placement.SetFunc{
		"a locality": locality.SetFor,
		"a rack":     rackForAMinute,
		"for ever":   func(r request) (placement.Set, time.Duration) { return firstRack(r), math.MaxInt64 },
		"every second": func(r request) (placement.Set, time.Duration) {
			return firstRack(r), time.Second
		},
		"a negative holdOut, which is final": func(r request) (placement.Set, time.Duration) {
			return firstRack(r), time.Minute - r.Waited
		},
		"nowhere at first": func(r request) (placement.Set, time.Duration) {
			if r.Waited < time.Minute {
				return placement.Else(), time.Minute - r.Waited
			}
			return nil, 0
		},
	} {
		options := withDatabases()
		options.Steps = 40
		assert.NoError(t, ofStatelessSetFunc(f)(options), name)
	}
}

func TestTheSetOfASetFuncMayLearn(t *testing.T) {
	options := withDatabases()
	options.Steps = 40
	takesTurns := ofSetFunc(func() placement.SetFunc {
		set := roundRobin()
		return func(r request) (placement.Set, time.Duration) { return set, time.Minute - r.Waited }
	})
	require.ErrorContains(t, takesTurns(options), "is not pure")
	require.NoError(t, takesTurns.learning()(options))
}

func TestASetFuncThatIsNeverAtWorkIsVacuous(t *testing.T) {
	byLabel := ofStatelessSetFunc(func(r request) (placement.Set, time.Duration) {
		if rack, ok := r.App.Label("rack"); ok {
			return placement.Domain(r.Set, "rack", rack), 0
		}
		return r.Set, 0
	})
	options := withDatabases()
	options.Steps = 20
	require.ErrorIs(t, byLabel(options), placementtest.ErrVacuous)
	options.Apps = []placement.AppSpec{{Labels: map[string]string{"rack": "no such rack"}}}
	require.ErrorIs(t, byLabel(options), placementtest.ErrVacuous)
	options.Apps = append(options.Apps, placement.AppSpec{Labels: map[string]string{"rack": "r2"}})
	require.NoError(t, byLabel(options))
}

func TestASetFuncsCheckRefusesBadInput(t *testing.T) {
	require.ErrorIs(t, placementtest.CheckSetFunc(nil, short), placement.ErrInvalid)
	require.ErrorIs(t, ofStatelessSetFunc(nil)(short), placement.ErrInvalid)
	require.ErrorIs(t, ofStatelessSetFunc(rackForAMinute)(placementtest.Options{Apps: []placement.AppSpec{{}, {Queue: "root.nowhere"}}}), placement.ErrUnknown)
}
