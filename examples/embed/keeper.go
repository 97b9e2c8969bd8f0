package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/berth-scheduler/berth/placement"
)

// A keeper is the parent of one run's command. Only a parent learns how a process ends, and the manager may not live that long.
// It is this program, started with keeperArgument and the run's folder.
const keeperArgument = "keep"

// The orders that a keeper reads from its standard input.
const (
	leave = 'l'
	die   = 'd'
)

// A brief is what a keeper is to run.
type brief struct {
	Command string
	// Deadline is the end of the run limit, if any. The Scheduler lends room on that promise, so it must be kept.
	Deadline time.Time
}

func briefOf(run *placement.Run) (b brief) {
	b.Command, _ = run.Label(commandLabel)
	if limit := run.Task().RunLimit(); limit > 0 {
		b.Deadline = run.Started().Add(limit)
	}
	return b
}

// An ending is how a run ended.
type ending struct {
	Cause  placement.EndCause
	Detail string
}

func (e ending) String() string {
	if e.Detail == "" {
		return e.Cause.String()
	}
	return fmt.Sprintf("%v: %s", e.Cause, e.Detail)
}

// keep runs a command and writes down its ending. It then kills what is left, itself included, so it returns only an error.
func keep(folder string) error {
	var b brief
	if err := readJSON(filepath.Join(folder, briefFile), &b); err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM) // the keeper outlives the one that it sends
	err := writeJSON(filepath.Join(folder, endingFile), b.run())
	return errors.Join(err, signalGroup(syscall.SIGKILL))
}

// signalGroup signals the process group that the keeper leads. While it lives, that id cannot be reused.
func signalGroup(s syscall.Signal) error { return syscall.Kill(-os.Getpid(), s) }

// run returns when the command has ended, or must be killed.
func (b brief) run() ending {
	command := exec.Command("sh", "-c", b.Command) // it inherits the lock of the folder
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Start(); err != nil {
		return ending{placement.Refused, err.Error()}
	}
	ended, orders := make(chan error), make(chan byte)
	go func() { ended <- command.Wait() }()
	go func() {
		for order := make([]byte, 1); ; orders <- order[0] {
			if _, err := os.Stdin.Read(order); err != nil {
				return
			}
		}
	}()
	var limit <-chan time.Time
	if !b.Deadline.IsZero() {
		limit = time.After(time.Until(b.Deadline))
	}

	cause := placement.Failed // of an end with an error
	for {
		select {
		case err := <-ended:
			if err != nil {
				return ending{cause, err.Error()}
			}
			return ending{Cause: placement.Finished}
		case <-limit:
			return ending{placement.Failed, "it reached its run limit"}
		case order := <-orders:
			if order == die {
				return ending{placement.Evicted, "it did not leave in time"}
			}
			if cause != placement.Evicted { // a restarted manager says it again
				cause = placement.Evicted
				_ = signalGroup(syscall.SIGTERM) // if this fails, the order to die follows
			}
		}
	}
}
