// Customset is a scheduler in the manner of YARN, written on Berth: several proposers, delay scheduling
// by node and rack, and earliest deadline first. Gangs and preemption are left to Berth.
// The scheduler is scheduler.go. This file plays a short story on it, with a virtual clock.
//
//	go run ./examples/customset
//
// Which of several equal tasks goes where differs from run to run, as the proposers interleave.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/resources"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

var (
	start = time.Date(2030, time.January, 1, 9, 0, 0, 0, time.UTC)
	slot  = resources.MustParse("cpu=1")
)

func run(out io.Writer) error {
	s, err := newCluster(berth.Config{}, 4)
	if err != nil {
		return err
	}
	for minute, scene := range []struct {
		title string
		apps  []berth.AppSpec
	}{
		{"Six tasks have their data on a1, which holds two.", []berth.AppSpec{job("scan", "root.batch", 6, "a1")}},
		{"Two slots are left, and the job that came second is due first.", []berth.AppSpec{
			due(job("weekly", "root.batch", 4, ""), 24*time.Hour), due(job("hourly", "root.batch", 6, ""), time.Hour)}},
		{"A gang claims what its queue is guaranteed.", []berth.AppSpec{asGang(job("train", "root.prod", 3, ""))}},
	} {
		fmt.Fprintln(out, scene.title)
		now := start.Add(time.Duration(minute) * time.Minute)
		for _, app := range scene.apps {
			if err := s.Submit(now, app); err != nil {
				return err
			}
		}
		err := play(s, now, now.Add(time.Minute), func(at time.Time, d berth.Decision) {
			fmt.Fprintf(out, "%8v  %v\n", at.Sub(start), d)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// newCluster has two racks of two nodes, with two slots each. Half is guaranteed to root.prod.
func newCluster(config berth.Config, proposers int) (_ *scheduler, err error) {
	config.Queues, err = queue.New(queue.Config{Name: "root", Children: []queue.Config{
		{Name: "prod", Guarantee: resources.MustParseLimit("cpu=4")}, {Name: "batch"},
	}})
	if err != nil {
		return nil, err
	}
	s, err := newScheduler(config, proposers)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"b1", "b2", "a1", "a2"} {
		node := berth.NodeSpec{Name: name, Capacity: resources.MustParse("cpu=2"), Labels: map[string]string{rackLabel: name[:1]}}
		err = errors.Join(err, s.PutNode(node))
	}
	return s, err
}

// play is the host. It runs a pass now and at each wake before a time, and reports the starts and evictions.
// Victims leave at once, and other runs never end.
func play(s *scheduler, now, until time.Time, report func(time.Time, berth.Decision)) error {
	for more := true; more && now.Before(until); {
		victimsLeft := false
		for _, d := range s.pass(now) {
			switch d.Kind {
			case berth.Start:
				report(now, d)
			case berth.Evict:
				report(now, d)
				if err := s.End(now, d.Run.ID(), berth.Outcome{Retry: true}); err != nil {
					return err
				}
				victimsLeft = true
			default:
			}
		}
		if !victimsLeft { // or else their ends are facts, and call for another pass now
			now, more = s.NextWake()
		}
	}
	return nil
}

// job returns an app of equal tasks. Their data is on some nodes, unless that is empty.
func job(id, queue string, tasks int, data string) berth.AppSpec {
	app, task := berth.AppSpec{ID: id, Queue: queue}, berth.TaskSpec{Demand: slot}
	if data != "" {
		task.Labels = map[string]string{dataLabel: data}
	}
	for i := range tasks {
		task.ID = fmt.Sprint(i)
		app.Tasks = append(app.Tasks, task)
	}
	return app
}

func due(app berth.AppSpec, after time.Duration) berth.AppSpec {
	app.Labels = map[string]string{deadlineLabel: start.Add(after).Format(time.RFC3339)}
	return app
}

func asGang(app berth.AppSpec) berth.AppSpec {
	app.Gang = &berth.GangSpec{Groups: []berth.GroupSpec{{Name: "all", Min: len(app.Tasks), Demand: slot}}}
	for i := range app.Tasks {
		app.Tasks[i].Group = "all"
	}
	return app
}
