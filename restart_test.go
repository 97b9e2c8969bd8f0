package berth_test

import (
	"testing"

	"github.com/berth-scheduler/berth"
)

// These tests pin what a restart, or a search that was undone, used to change.

func TestARestartKeepsTheOrderOfNodes(t *testing.T) {
	r := newRig(t, berth.Config{})
	for _, name := range []string{"gone", "z", "a"} {
		r.node(name, "cpu=1")
	}
	r.ok(r.RemoveNode(r.now, "gone"))
	r.restart().node("new", "cpu=1")
	r.submit(jobOf("j", "", 3, "cpu=1")).expect("start j/0 new, start j/1 z, start j/2 a")
}
