package workload

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/queue/queuefile"
	"github.com/berth-scheduler/berth/resources"
)

// ReadTrace reads a trace in the Standard Workload Format, plain or gzipped.
// Each job becomes a gang of one-CPU tasks, named by its number, on one-CPU
// nodes. The name is used only in errors and warnings.
func ReadTrace(name string, r io.Reader) (*Scenario, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	magic, err := buffered.Peek(2)
	if string(magic) == "\x1f\x8b" {
		r, err = gzip.NewReader(buffered)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, &Error{File: name, Line: 1, Err: fmt.Errorf("cannot read: %w", err)}
	}

	lines := newLineReader(name, r)
	t := traceReader{file: name, log: jobLog{indexOf: map[int64]int{}, partsOf: map[int64]*parts{}}}
	for lines.next() {
		record, comment, _ := bytes.Cut(lines.line(), []byte(";"))
		if len(bytes.TrimSpace(record)) > 0 {
			err = t.readJob(strings.Fields(string(record)), lines.number)
		} else {
			err = t.readHeader(comment)
		}
		if err != nil {
			return nil, lines.fault(err)
		}
	}
	if lines.err != nil {
		return nil, lines.err
	}
	jobs, err := t.runnableJobs()
	if err != nil {
		return nil, err
	}
	if t.maxProcs == 0 && t.maxNodes == 0 {
		return nil, &Error{File: name, Line: 1, Err: errors.New(`the size of the cluster is missing; add a line such as "; MaxProcs: 128"`)}
	}
	return t.scenario(jobs), nil
}

type traceReader struct {
	file               string
	maxProcs, maxNodes int // zero if not stated
	log                jobLog
	counts             Trace
	warnings           []queuefile.Warning
}

func (t *traceReader) readHeader(comment []byte) error {
	key, value, ok := bytes.Cut(comment, []byte(":"))
	key = bytes.TrimSpace(key)
	var size *int
	switch {
	case ok && bytes.EqualFold(key, []byte("MaxProcs")):
		size = &t.maxProcs
	case ok && bytes.EqualFold(key, []byte("MaxNodes")):
		size = &t.maxNodes
	default:
		return nil
	}
	// The sizes of partitions may follow in brackets.
	number, _, _ := strings.Cut(string(value), "(")
	number = strings.TrimSpace(number)
	n, err := parseField(string(key), number, true)
	switch {
	case number == "" || err == nil && n <= 0:
		return nil
	case thousandsOrDecimals.MatchString(number):
		return fmt.Errorf("%s: %q is ambiguous; write it without a separator", key, number)
	case err != nil:
		return err
	case n > MaxNodes:
		return fmt.Errorf("%s: %w", key, tooMany(MaxNodes, "nodes"))
	case *size != 0 && *size != int(n):
		return fmt.Errorf("%s: %d contradicts the earlier %d", key, int(n), *size)
	}
	*size = int(n)
	return nil
}

func (t *traceReader) readJob(fields []string, line int) error {
	j, status, err := parseJob(fields, line)
	if err != nil {
		return err
	}
	return t.log.add(j, status)
}

// runnableJobs returns the jobs that can run, whole and in order of submission. It uses up the log.
func (t *traceReader) runnableJobs() ([]*job, error) {
	runnable := t.log.jobs[:0]
	var tasks int64
	var unended, firstUnendedLine int
	for _, first := range t.log.jobs {
		j, ended := t.log.whole(*first)
		if j.runs == unknown || j.processors <= 0 {
			t.counts.Skipped++
			continue
		}
		tasks += j.processors
		if err := checkJob(j, tasks); err != nil {
			return nil, &Error{File: t.file, Line: j.line, Err: err}
		}
		if j.runs > j.limit() {
			t.counts.Overran++
		}
		if !ended {
			unended++
			firstUnendedLine = cmp.Or(firstUnendedLine, j.line)
		}
		runnable = append(runnable, &j)
	}
	if unended > 0 {
		t.warnings = append(t.warnings, queuefile.Warning{File: t.file, Line: firstUnendedLine, Key: "status", Message: fmt.Sprintf(
			"the trace lacks this job's last part, so it runs only for the parts that are there (jobs like it: %d)", unended)})
	}
	slices.SortStableFunc(runnable, func(a, b *job) int { return cmp.Compare(a.at, b.at) })
	return runnable, nil
}

func checkJob(j job, tasksSoFar int64) error {
	switch {
	case j.at == unknown:
		return fmt.Errorf("job %d has no submit time", j.number)
	case j.runs > MaxTime.Seconds():
		return fmt.Errorf("the parts of job %d: %w", j.number, errTooLong)
	case tasksSoFar > MaxTasks:
		return tooMany(MaxTasks, "tasks")
	}
	return nil
}

// parseField reads a number that is not negative, or -1 for unknown.
func parseField(name, text string, whole bool) (float64, error) {
	const exact = 1 << 53 // a float64 holds every integer below this
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsNaN(n) || whole && n != math.Trunc(n):
		want := "a number of seconds"
		if whole {
			want = "a whole number"
		}
		return 0, fmt.Errorf("%s: want %s, got %.80q", name, want, text)
	case n < 0 && n != unknown:
		return 0, fmt.Errorf("%s: %.80q is negative, and only -1 means unknown", name, text)
	case n >= exact:
		return 0, fmt.Errorf("%s: %.80q is %w", name, text, ErrTooLarge)
	}
	return n, nil
}

func seconds(s float64) time.Duration {
	return time.Duration(math.Round(s*1e6)) * time.Microsecond
}

func (t *traceReader) scenario(jobs []*job) *Scenario {
	s := &Scenario{
		Settings: defaultSettings(),
		Queues:   queue.Default(),
		Nodes:    make([]Node, cmp.Or(t.maxProcs, t.maxNodes)),
		Apps:     make([]App, len(jobs)),
		Warnings: t.warnings,
		Trace:    new(t.counts),
	}
	s.Settings.ReserveAfter = 0
	cpu, gang := resources.MustParse("cpu=1"), &Gang{Timeout: Forever}
	for i := range s.Nodes {
		s.Nodes[i] = Node{Name: "node-" + strconv.Itoa(i), Resources: cpu}
	}
	for i, j := range jobs {
		s.Apps[i] = App{
			Name: strconv.FormatInt(j.number, 10), At: seconds(j.at), Queue: defaultQueue, User: j.user.Value(), Gang: gang,
			Tasks: []TaskGroup{{
				Name: defaultGroup, Count: int(j.processors), Min: int(j.processors),
				Resources: cpu, Placeholder: cpu, Runs: seconds(j.runs), Limit: seconds(j.limit()),
			}},
		}
		if group := j.group.Value(); group != "" {
			s.Apps[i].Groups = []string{group}
		}
	}
	return s
}
