package workload

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/transform"

	"github.com/berth-scheduler/berth/internal/filekind"
	"github.com/berth-scheduler/berth/queue/queuefile"
	"github.com/berth-scheduler/berth/queue/yarnfile"
	"github.com/berth-scheduler/berth/resources"
)

// What a refusal says is read, when the file is of some other kind.
const (
	workloadKinds = "the simulator runs a scenario, a trace in the Standard Workload Format, " +
		"or with -cluster the output of sacct --parsable2, and takes a queue file with -queues"
	clusterKinds = "-cluster takes a scenario with nodes and no apps"
	jobKinds     = "with -cluster, the jobs are a trace in the Standard Workload Format or the output of sacct --parsable2"
)

// Load reads a scenario, or a trace that states the size of its cluster.
func Load(path string) (*Scenario, error) {
	return loadText(path, func(head []byte, r io.Reader) (*Scenario, error) {
		kind := filekind.Scenario
		if !hasExtension(path, ".yaml", ".yml", ".json") {
			kind = filekind.Of(head, filekind.Scenario)
		}
		read := ReadScenario
		switch {
		case hasExtension(path, ".swf"), kind == filekind.Trace, kind == "" && hasExtension(path, ".gz"):
			kind, read = filekind.Trace, ReadTrace
		case kind == filekind.Sacct:
			read = new(Cluster).ReadSacct // to say what the log lacks
		default:
			kind = filekind.Scenario
		}
		s, err := read(path, r)
		return s, explainForeign(path, head, err, workloadKinds, kind)
	})
}

// LoadCluster reads a scenario that has nodes and no apps.
func LoadCluster(path string) (*Cluster, error) {
	return loadText(path, func(head []byte, r io.Reader) (*Cluster, error) {
		c, err := ReadCluster(path, r)
		return c, explainForeign(path, head, err, clusterKinds, filekind.Scenario)
	})
}

// Load reads a trace or the output of sacct, and puts its jobs on the cluster.
func (c *Cluster) Load(path string) (*Scenario, error) {
	return loadText(path, func(head []byte, r io.Reader) (*Scenario, error) {
		kind, read := filekind.Sacct, c.ReadSacct
		if hasExtension(path, ".swf") || filekind.Of(head, filekind.Trace) == filekind.Trace {
			kind, read = filekind.Trace, c.ReadTrace
		}
		s, err := read(path, r)
		return s, explainForeign(path, head, err, jobKinds, kind, filekind.Table) // the error for a table names the columns that it lacks
	})
}

// LoadPack reads the two CSV files of a packing experiment.
func LoadPack(nodesPath, podsPath string) (Pack, error) {
	nodes, err := loadFile(nodesPath, ReadNodes)
	if err != nil {
		return Pack{}, err
	}
	pods, err := loadFile(podsPath, ReadPods)
	if err != nil {
		return Pack{}, err
	}
	return Pack{Nodes: nodes, Pods: pods}, nil
}

// LoadQueues reads a queue file of YuniKorn or of YARN. The latter's percentages
// are of total, and it gives one partition with no admission and no node order.
func LoadQueues(path string, total resources.Vector) (*queuefile.File, error) {
	return loadText(path, func(head []byte, r io.Reader) (*queuefile.File, error) {
		if !hasExtension(path, ".xml") && !strings.HasPrefix(strings.TrimSpace(string(head)), "<") {
			return queuefile.Read(path, r)
		}
		file, err := yarnfile.Read(path, r, total)
		if err != nil {
			return nil, err
		}
		partition := &queuefile.Partition{Name: "default", Tree: file.Tree, Preemption: true}
		return &queuefile.File{Partitions: []*queuefile.Partition{partition}, Warnings: file.Warnings}, nil
	})
}

func hasExtension(path string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

// explainForeign replaces an error, if there is one, for a file that is not of the kind that it was read as.
func explainForeign(path string, head []byte, err error, whatIsRead string, readAs ...filekind.Kind) error {
	if err == nil {
		return nil
	}
	if cause := filekind.Foreign(head, whatIsRead, readAs...); cause != nil {
		return &Error{File: path, Err: cause}
	}
	return err
}

// loadText unpacks a file, and gives read its start in UTF-8 as well. It reads the file once, so that may be a pipe.
func loadText[T any](path string, read func(head []byte, r io.Reader) (T, error)) (T, error) {
	return loadFile(path, func(_ string, r io.Reader) (none T, _ error) {
		r, err := unpack(path, r)
		if err != nil {
			return none, err
		}
		buffered := bufio.NewReaderSize(r, filekind.HeadBytes)
		head, err := buffered.Peek(filekind.HeadBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return none, &Error{File: path, Err: fmt.Errorf("cannot read: %w", err)}
		}
		head, _, _ = transform.Bytes(toUTF8(), head) // it replaces what is not text
		return read(head, buffered)
	})
}

// unpack undoes gzip, if the file has it.
func unpack(name string, r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	magic, err := buffered.Peek(2)
	if string(magic) == "\x1f\x8b" {
		r, err = gzip.NewReader(buffered)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, &Error{File: name, Line: 1, Err: fmt.Errorf("cannot read: %w", err)}
	}
	return r, nil
}

func loadFile[T any](path string, read func(string, io.Reader) (T, error)) (none T, _ error) {
	file, err := os.Open(path)
	if err != nil {
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			err = e.Err // or the path would be named twice
		}
		return none, &Error{File: path, Err: err}
	}
	defer func() { _ = file.Close() }()
	// No kind of file may be larger. A pipe or a packed file is bounded as it is read.
	if info, err := file.Stat(); err == nil && info.Size() > MaxTextBytes {
		return none, &Error{File: path, Err: tooMany(MaxTextBytes>>20, "MiB of text")}
	}
	return read(path, file)
}
