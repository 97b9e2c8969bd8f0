package workload

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth-scheduler/berth/queue/queuefile"
)

// Load reads a trace if the path ends in .swf or .gz, and otherwise a scenario.
func Load(path string) (*Scenario, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".swf", ".gz":
		return loadFile(path, ReadTrace)
	}
	return loadFile(path, ReadScenario)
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

// LoadQueues reads a queues.yaml, bare or in its ConfigMap.
func LoadQueues(path string) (*queuefile.File, error) { return loadFile(path, queuefile.Read) }

func loadFile[T any](path string, read func(string, io.Reader) (T, error)) (T, error) {
	file, err := os.Open(path)
	if err != nil {
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			err = e.Err // or the path would be named twice
		}
		var none T
		return none, &Error{File: path, Err: err}
	}
	defer func() { _ = file.Close() }()
	return read(path, file)
}
