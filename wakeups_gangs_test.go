package berth_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/queue"
)

// behindEqualGangs has two CPUs idle on a node that the leaf "b" has reserved, and two free. Enough gangs of four wait in the leaf "a"
// for one turn to answer for all. A fourth comes while a CPU is in use. It returns the starts once that is free again.
func behindEqualGangs(t *testing.T, fourth berth.AppSpec) []berth.Decision {
	r := treeRig(t, "cpu=3", queue.Config{Name: "a"}, queue.Config{Name: "b", PriorityFence: true})
	r.running(jobOf("x", "b", 1, "cpu=1", withRunLimit(1000))).node("n2", "cpu=2")
	r.submit(jobOf("large", "b", 1, "cpu=3")).at(300).expect("reservation large n1")
	for _, id := range []string{"g1", "g2", "g3"} {
		r.submit(gangJob(id, "a", 4, 4, "cpu=1", withRunLimit(5000))).expect("")
	}
	r.submit(jobOf("filler", "b", 1, "cpu=1")).expect("start filler/0 n2")
	r.submit(fourth).expect("").finish("filler/0").pass(berth.Options{})
	return r.decided(berth.Start)
}

func TestAShortGangBackfillsBehindEqualOnesThatAreTooLong(t *testing.T) {
	assert.Len(t, behindEqualGangs(t, gangJob("short", "a", 4, 4, "cpu=1", withRunLimit(100))), 4)
}

func TestAGangThatOutranksAReservationStartsBehindEqualOnesThatDoNot(t *testing.T) {
	urgent := gangJob("urgent", "b", 4, 4, "cpu=1", withRunLimit(5000))
	urgent.Priority = 1
	assert.Len(t, behindEqualGangs(t, urgent), 4)
}
