package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
	"github.com/berth-scheduler/berth/resources"
)

// A job is one command. It becomes an app with one task.
type job struct {
	name, queue string
	demand      resources.Vector
	limit       time.Duration // zero is none
	command     []string
}

// A process is a run of a job.
type process struct {
	run     *placement.Run
	cmd     *exec.Cmd
	evicted bool
	err     error // why it did not finish; set before it is sent to exits
}

// A manager is the host: it owns the clock and the processes, and the Scheduler decides.
type manager struct {
	scheduler *berth.Scheduler
	events    *log.Logger
	output    *os.File // of the processes
	jobs      int      // that wait or run
	processes map[placement.RunID]*process
	exits     chan *process
}

func newManager(s *berth.Scheduler, events *log.Logger, output *os.File) *manager {
	return &manager{scheduler: s, events: events, output: output,
		processes: map[placement.RunID]*process{}, exits: make(chan *process)}
}

// serve runs jobs until the channel is closed and all have ended, or ctx is done. It leaves no process behind.
func (m *manager) serve(ctx context.Context, jobs <-chan job) error {
	ctx, killAll := context.WithCancel(ctx)
	defer func() {
		killAll()
		for range m.processes {
			<-m.exits
		}
	}()
	for jobs != nil || m.jobs > 0 {
		for _, d := range m.scheduler.Schedule(time.Now(), berth.Options{}) {
			m.carryOut(ctx, d)
		}
		var wake <-chan time.Time
		if at, ok := m.scheduler.NextWake(); ok {
			wake = time.After(time.Until(at))
		}
		select {
		case j, open := <-jobs:
			if !open {
				jobs = nil
			} else if err := m.submit(j); err != nil {
				m.events.Printf("refused: %v", err)
			}
		case p := <-m.exits:
			if err := m.report(p); err != nil {
				return err
			}
		case <-wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return ctx.Err()
}

func (m *manager) submit(j job) error {
	if len(j.command) == 0 {
		return errors.New("a job needs a command")
	}
	err := m.scheduler.Submit(time.Now(), berth.AppSpec{ID: j.name, Queue: j.queue, Tasks: []berth.TaskSpec{
		{ID: "main", Demand: j.demand, RunLimit: j.limit, Value: j.command},
	}})
	if err == nil {
		m.jobs++
	}
	return err
}

func (m *manager) carryOut(ctx context.Context, d berth.Decision) {
	switch d.Kind {
	case berth.Start:
		m.start(ctx, d.Run)
	case berth.Evict:
		m.processes[d.Run.ID()].evict(syscall.SIGTERM)
	case berth.Overdue:
		m.processes[d.Run.ID()].evict(os.Kill)
	default:
		return // the other kinds only inform
	}
	m.events.Print(d)
}

var errRunLimit = errors.New("it reached its run limit")

func (m *manager) start(ctx context.Context, run *placement.Run) {
	cancel := func() {}
	// The Scheduler lends capacity on the promise of a run limit, so the host must enforce it.
	if limit := run.Task().RunLimit(); limit > 0 {
		ctx, cancel = context.WithDeadlineCause(ctx, run.Started().Add(limit), errRunLimit)
	}
	command := run.Value().([]string)
	p := &process{run: run, cmd: exec.CommandContext(ctx, command[0], command[1:]...)}
	p.cmd.Stdout, p.cmd.Stderr = m.output, m.output
	m.processes[run.ID()] = p
	p.err = p.cmd.Start()
	go func() {
		defer cancel()
		if p.err == nil {
			p.err = p.cmd.Wait()
		}
		if p.err != nil && ctx.Err() != nil {
			p.err = context.Cause(ctx)
		}
		m.exits <- p
	}()
}

func (p *process) evict(signal os.Signal) {
	if p.cmd.Process != nil { // else it never started, and its exit is on its way
		p.evicted = p.cmd.Process.Signal(signal) == nil || p.evicted
	}
}

// report tells the Scheduler of an exit. A victim waits for another run, and any other job is over.
func (m *manager) report(p *process) error {
	delete(m.processes, p.run.ID())
	name, outcome := p.run.Task().App().ID(), berth.Outcome{}
	switch {
	case p.err == nil:
		m.events.Printf("%q finished", name)
	case p.evicted:
		m.events.Printf("%q gave way: %v", name, p.err)
		outcome = berth.Outcome{Cause: placement.Evicted, Retry: true}
	default:
		m.events.Printf("%q failed: %v", name, p.err)
		outcome.Cause = placement.Failed
	}
	if err := m.scheduler.End(time.Now(), p.run.ID(), outcome); err != nil || outcome.Retry {
		return err
	}
	m.jobs--
	return m.scheduler.RemoveApp(time.Now(), name)
}
