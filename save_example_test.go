package berth_test

import (
	"fmt"
	"log"
	"maps"
	"time"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/resources"
)

func ExampleScheduler_Save() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	stored := map[string][]byte{} // stands for a database
	write := func(records []berth.Record) error {
		for _, r := range records {
			if r.Value == nil {
				fmt.Println("delete", r.Key)
				delete(stored, r.Key)
			} else {
				fmt.Println("put", r.Key)
				stored[r.Key] = r.Value
			}
		}
		return nil
	}

	now, one := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC), resources.MustParse("cpu=1")
	s, err := berth.New(berth.Config{})
	check(err)
	check(s.PutNode(berth.NodeSpec{Name: "a", Capacity: one}))
	check(s.Submit(now, berth.AppSpec{ID: "build", Tasks: []berth.TaskSpec{{ID: "compile", Demand: one}}}))
	check(s.Save(write))
	check(s.AddTasks(now, "build", berth.TaskSpec{ID: "link", Demand: one}))
	check(s.RemoveTask(now, "build", "compile"))
	check(s.Save(write))

	// A minute later, another process goes on from the records.
	now = now.Add(time.Minute)
	facts, err := berth.ReadRecords(maps.All(stored))
	check(err)
	s, err = berth.Restore(now, berth.Config{}, facts)
	check(err)
	for _, d := range s.Schedule(now, berth.Options{}) {
		fmt.Println(d, "after", d.Waited)
	}
	// Output:
	// put app/build
	// put ledger
	// put node/a
	// put task/build/compile
	// put ledger
	// delete task/build/compile
	// put task/build/link
	// start "build" task "link" on "a" after 1m0s
}
