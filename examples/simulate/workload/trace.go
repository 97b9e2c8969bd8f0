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
	"github.com/berth-scheduler/berth/resources"
)

// ReadTrace reads a trace in the Standard Workload Format, plain or gzipped.
// Each job becomes a gang of one-CPU tasks, named by its number, on one-CPU
// nodes. The name is used only in errors.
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
	t := traceReader{lineOf: map[int64]int{}}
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
	if t.maxProcs == 0 && t.maxNodes == 0 {
		return nil, &Error{File: name, Line: 1, Err: errors.New(`the size of the cluster is missing; add a line such as "; MaxProcs: 128"`)}
	}
	return t.scenario(), nil
}

// The fields of a job that matter here, counted from zero.
const (
	fieldNumber         = 0
	fieldSubmitTime     = 1
	fieldRunTime        = 3
	fieldProcessors     = 4
	fieldRequestedProcs = 7
	fieldRequestedTime  = 8
	fieldStatus         = 10
	fieldCount          = 18
)

type job struct {
	number          int64
	processors      int
	at, runs, limit time.Duration
}

type traceReader struct {
	maxProcs, maxNodes int // zero if not stated
	jobs               []job
	lineOf             map[int64]int // by job number
	tasks              int
	counts             Trace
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
	if len(fields) != fieldCount {
		return fmt.Errorf("a job has %d fields, separated by spaces, but this line has %d", fieldCount, len(fields))
	}
	var err error
	field := func(i int, name string, whole bool) float64 {
		n, fieldErr := parseField(name, fields[i], whole)
		if fieldErr == nil && !whole && n > MaxTime.Seconds() {
			fieldErr = fmt.Errorf("%s: %w", name, errTooLong)
		}
		err = cmp.Or(err, fieldErr)
		return n
	}
	var (
		number     = int64(field(fieldNumber, "job number", true))
		at         = field(fieldSubmitTime, "submit time", false)
		runs       = field(fieldRunTime, "run time", false)
		processors = field(fieldProcessors, "processors", true)
		requested  = field(fieldRequestedProcs, "requested processors", true)
		limit      = field(fieldRequestedTime, "requested time", false)
		status     = field(fieldStatus, "status", true)
	)
	if processors <= 0 {
		processors = requested
	}
	if limit <= 0 {
		limit = runs
	}
	earlier, repeated := t.lineOf[number]
	switch {
	case err != nil:
		return err
	case repeated && status >= 2 && status <= 4:
		return nil // one part of a checkpointed job, which its first line sums up
	case repeated:
		return fmt.Errorf("job %d is also on line %d", number, earlier)
	case len(t.lineOf) == MaxApps:
		return tooMany(MaxApps, "jobs")
	}
	t.lineOf[number] = line
	switch {
	case runs < 0 || processors <= 0:
		t.counts.Skipped++
		return nil
	case at < 0:
		return fmt.Errorf("job %d has no submit time", number)
	case processors > float64(MaxTasks-t.tasks):
		return tooMany(MaxTasks, "tasks")
	case runs > limit:
		t.counts.Overran++
	}
	t.tasks += int(processors)
	t.jobs = append(t.jobs, job{number, int(processors), seconds(at), seconds(runs), seconds(limit)})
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
	case n < 0 && n != -1:
		return 0, fmt.Errorf("%s: %.80q is negative, and only -1 means unknown", name, text)
	case n >= exact:
		return 0, fmt.Errorf("%s: %.80q is %w", name, text, ErrTooLarge)
	}
	return n, nil
}

func seconds(s float64) time.Duration {
	return time.Duration(math.Round(s*1e6)) * time.Microsecond
}

func (t *traceReader) scenario() *Scenario {
	counts := t.counts
	s := &Scenario{
		Settings: defaultSettings(),
		Queues:   queue.Default(),
		Nodes:    make([]Node, cmp.Or(t.maxProcs, t.maxNodes)),
		Apps:     make([]App, len(t.jobs)),
		Trace:    &counts,
	}
	s.Settings.ReserveAfter = 0
	cpu, gang := resources.MustParse("cpu=1"), &Gang{Timeout: Forever}
	for i := range s.Nodes {
		s.Nodes[i] = Node{Name: "node-" + strconv.Itoa(i), Resources: cpu}
	}
	slices.SortStableFunc(t.jobs, func(a, b job) int { return cmp.Compare(a.at, b.at) })
	for i, j := range t.jobs {
		s.Apps[i] = App{Name: strconv.FormatInt(j.number, 10), At: j.at, Queue: defaultQueue, Gang: gang, Tasks: []TaskGroup{{
			Name: defaultGroup, Count: j.processors, Min: j.processors,
			Resources: cpu, Placeholder: cpu, Runs: j.runs, Limit: j.limit,
		}}}
	}
	return s
}
