package queuefile

import (
	"io"
	"strconv"

	"github.com/berth-scheduler/berth/internal/queueyaml"
	"github.com/berth-scheduler/berth/internal/yamlin"
	"github.com/berth-scheduler/berth/queue"
)

// Document is a YAML file of the host's own that holds lists of queues, such
// as a scenario of the simulator. It is not safe for concurrent use.
type Document struct{ top yamlin.Value }

// ReadDocument parses a file. The name is used only in errors and warnings.
func ReadDocument(name string, r io.Reader) (*Document, error) {
	top, err := yamlin.Read(name, r, yamlin.ScenarioBounds)
	if err != nil {
		return nil, exported(err)
	}
	return &Document{top}, nil
}

// Queues reads one list as the children of the root. The path leads to it
// through keys and decimal indexes, as in Queues("events", "0", "queues"). A
// list that is absent or empty gives the default tree.
//
// Queues are written as in queues.yaml, and their names are folded to lower
// case likewise. There is no admission, so an ACL has no effect and a child
// template alone lets queues be made on demand.
// A claim may evict higher priority unless the list says otherwise, as with a
// [queue.Config].
//
// An error is an [*Error], and every later call returns it too.
func (d *Document) Queues(path ...string) (*queue.Tree, []Warning, error) {
	list := d.top
	for _, step := range path {
		if i, err := strconv.Atoi(step); err == nil && list.IsList() {
			list = list.Item(i)
		} else {
			list = list.AnyFields().Get(step)
		}
	}
	tree, warnings := queueyaml.ReadList(list, yamlin.Speller{})
	if err := list.Err(); err != nil {
		return nil, nil, exported(err)
	}
	return tree, exportedWarnings(warnings), nil
}
