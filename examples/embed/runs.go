package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/placement"
)

// A runFolder is how a manager reaches its runs, also those that an earlier manager started.
// Each has a folder in it, named after its id, which is locked for as long as any of its processes lives.
//
// No process id is stored or signalled. By the time of a restart, it could be a stranger's.
type runFolder string

// The files in a run's folder.
const (
	briefFile  = "brief"  // what its keeper is to run
	ordersFile = "orders" // a named pipe to the keeper
	endingFile = "ending" // what the keeper leaves behind
)

func (f runFolder) path(id berth.RunID, file string) string {
	return filepath.Join(string(f), id.String(), file)
}

// lock waits until no process has the lock of a run's folder, and takes it. Closing the file gives it up.
func (f runFolder) lock(id berth.RunID) (*os.File, error) {
	folder, err := os.Open(f.path(id, ""))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

// start runs this program again, as the run's keeper.
func (f runFolder) start(run *placement.Run) error {
	id := run.ID()
	if err := errors.Join(
		os.Mkdir(f.path(id, ""), 0o700),
		writeJSON(f.path(id, briefFile), briefOf(run)),
		syscall.Mkfifo(f.path(id, ordersFile), 0o600),
	); err != nil {
		return err
	}
	// The keeper is born with the lock and the pipe, so it never lives unseen or misses an order.
	lock, err := f.lock(id)
	if err != nil {
		return err
	}
	defer lock.Close()
	orders, err := os.OpenFile(f.path(id, ordersFile), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer orders.Close()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	keeper := exec.Command(self, keeperArgument, f.path(id, ""))
	keeper.Stdin, keeper.Stdout, keeper.Stderr, keeper.ExtraFiles = orders, os.Stdout, os.Stdout, []*os.File{lock}
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := keeper.Start(); err != nil {
		return err
	}
	go func() { _ = keeper.Wait() }() // this only reaps it: the ending file says what happened
	return nil
}

// tell gives a keeper an order. One that fails needs no answer: Overdue repeats for as long as the run is there.
func (f runFolder) tell(id berth.RunID, order byte) {
	if orders, err := os.OpenFile(f.path(id, ordersFile), os.O_RDWR, 0); err == nil {
		_, _ = orders.Write([]byte{order})
		orders.Close()
	}
}

// wait returns how a run ended, once all of its processes have gone.
func (f runFolder) wait(id berth.RunID) (e ending) {
	lock, err := f.lock(id)
	if errors.Is(err, fs.ErrNotExist) {
		return ending{placement.Lost, "it never began"}
	} else if err != nil {
		log.Fatal(err) // the run may be alive, so it must not be ended
	}
	defer lock.Close()
	if readJSON(f.path(id, endingFile), &e) != nil {
		return ending{placement.Lost, "its keeper has left no word"}
	}
	return e
}

// keepOnly deletes the folders of the runs that are not wanted.
func (f runFolder) keepOnly(wanted func(berth.RunID) bool) error {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		if id, notOurs := strconv.ParseUint(entry.Name(), 10, 64); notOurs == nil && !wanted(berth.RunID(id)) {
			err = errors.Join(err, os.RemoveAll(f.path(berth.RunID(id), "")))
		}
	}
	return err
}

func writeJSON(path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func readJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}
