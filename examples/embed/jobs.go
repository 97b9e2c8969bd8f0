package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"log"
	"time"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/resources"
)

// commandLabel holds a task's command. A label is stored with the task, and a Value would not be.
const commandLabel = "command"

// readJobs sends an app for each line of the input, and closes the channel after the last.
func readJobs(input io.Reader) <-chan berth.AppSpec {
	jobs := make(chan berth.AppSpec)
	go func() {
		defer close(jobs)
		lines := bufio.NewScanner(input)
		for number := 1; lines.Scan(); number++ {
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			if app, err := parseJob(lines.Bytes()); err != nil {
				log.Printf("refused: line %d: %v", number, err)
			} else {
				jobs <- app
			}
		}
		if err := lines.Err(); err != nil {
			log.Printf("refused: the rest of the input: %v", err)
		}
	}()
	return jobs
}

// parseJob returns an app with one task.
func parseJob(line []byte) (berth.AppSpec, error) {
	var job struct {
		Name, Queue, Command, Limit string
		Demand                      resources.Vector
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&job); err != nil {
		return berth.AppSpec{}, err
	}
	if job.Command == "" {
		return berth.AppSpec{}, errors.New("a job needs a command")
	}
	limit, err := time.ParseDuration(cmp.Or(job.Limit, "0"))
	return berth.AppSpec{ID: job.Name, Queue: job.Queue, Tasks: []berth.TaskSpec{
		{ID: "main", Demand: job.Demand, RunLimit: limit, Labels: map[string]string{commandLabel: job.Command}},
	}}, err
}
