package workload_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/examples/simulate/workload"
	"github.com/berth-scheduler/berth/resources"
)

const fourNodes = "nodes: [{name: n, count: 4, resources: {cpu: 8, memory: 64Gi, gpu: 2}}]\n"

func cluster(t testing.TB, text string) *workload.Cluster {
	t.Helper()
	c, err := workload.ReadCluster("cluster", strings.NewReader(text))
	require.NoError(t, err)
	return c
}

func readSacct(t testing.TB) func(string, io.Reader) (*workload.Scenario, error) {
	t.Helper()
	return cluster(t, fourNodes).ReadSacct
}

const smallSacct = `JobID|User|Account|Submit|Start|Elapsed|Timelimit|State|AllocTRES
8_1|bob|bio|2024-03-01T00:01:00|2024-03-01T05:00:00|1-00:00:20|1-00:00:00|TIMEOUT|billing=16,cpu=16,mem=1.50G,node=2
8_1.batch||bio|2024-03-01T05:00:00|2024-03-01T05:00:00|1-00:00:21||CANCELLED|cpu=8,node=1
8_[2-9%2]|bob|bio|2024-03-01T00:01:00|Unknown|00:00:00|1-00:00:00|PENDING|
7|ann|Physics|2024-02-29T23:59:00|2024-03-01T00:00:00|05:30|UNLIMITED|COMPLETED|cpu=1,gres/gpu:a100=2,gres/gpu=2,mem=500M,node=1
9|ann|Physics|2024-03-01T00:02:00|None|00:00:00|10:00|CANCELLED by 12|
10|ann|Physics|2024-03-01T00:02:00|2024-03-01T00:09:00|00:00:00|10:00|CANCELLED by 12|
`

func TestSacctBecomesGangs(t *testing.T) {
	job := func(name, user, account string, at time.Duration, nodes int, each string, runs, limit time.Duration) workload.App {
		demand := resources.MustParse(each)
		return workload.App{
			Name: name, At: at, Queue: "root.default", User: user, Groups: []string{account}, Tags: map[string]string{"account": account},
			Gang:  &workload.Gang{Timeout: workload.Forever},
			Tasks: []workload.TaskGroup{{Name: "task", Count: nodes, Min: nodes, Resources: demand, Placeholder: demand, Runs: runs, Limit: limit}},
		}
	}
	s := mustRead(t, readSacct(t), smallSacct)
	assert.Equal(t, []workload.App{
		job("7", "ann", "Physics", 0, 1, "cpu=1,gpu=2,memory=500Mi", 330*time.Second, workload.Forever),
		job("8_1", "bob", "bio", 2*time.Minute, 2, "cpu=8,memory=768Mi", 24*time.Hour+20*time.Second, 24*time.Hour),
	}, s.Apps)
	assert.Equal(t, &workload.Trace{Skipped: 3, Steps: 1, Overran: 1}, s.Trace)
	assert.Empty(t, s.Warnings)
}

// eachRow changes the cells of each line of smallSacct, and joins them again.
func eachRow(separator string, change func(cells []string) []string) string {
	var b strings.Builder
	for line := range strings.Lines(smallSacct) {
		b.WriteString(strings.Join(change(strings.Split(strings.TrimSpace(line), "|")), separator) + "\n")
	}
	return b.String()
}

func TestSacctHoweverSaved(t *testing.T) {
	read := readSacct(t)
	requireSameHoweverSaved(t, read, smallSacct)
	want := mustRead(t, read, smallSacct)
	header, rows, _ := strings.Cut(smallSacct, "\n")
	// withText puts a column before Submit.
	withText := func(column, text string) func([]string) []string {
		return func(cells []string) []string {
			if cells[0] == "JobID" {
				return slices.Insert(cells, 3, column)
			}
			return slices.Insert(cells, 3, text)
		}
	}
	for name, text := range map[string]string{
		"--parsable":           strings.ReplaceAll(smallSacct, "\n", "|\n"),
		"reversed":             eachRow("|", func(cells []string) []string { slices.Reverse(cells); return cells }),
		"tabs":                 strings.ReplaceAll(smallSacct, "|", "\t"),
		"a spreadsheet's CSV":  eachRow(",", func(cells []string) []string { return []string{`"` + strings.Join(cells, `","`) + `"`} }),
		"a title and its case": "$ sacct -P\n" + strings.ToUpper(header) + "\n" + rows,
		"gzip":                 gzipped(t, smallSacct),
		"a quote in a name":    eachRow("|", withText("JobName", `"a`)),
		"bars in a name":       eachRow("|", withText("JobName", "a||b")),
		"lines in a command":   eachRow("|", withText("SubmitLine", "sh -c 'a | b\n\nc'")),
		"bars in two texts": eachRow("|", func(cells []string) []string {
			return append(withText("JobName", "a|b")(cells), withText("Comment", "c|d")(cells[:3:3])[3])
		}),
		"an overlapping output": smallSacct + header + "\n7|ann|Physics|2024-02-29T23:59:00|2024-03-01T00:00:00|01:00|UNLIMITED|RUNNING|cpu=1,node=1",
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, mustRead(t, read, text)) })
	}
}

func TestOtherColumnsOfSacctServeAsWell(t *testing.T) {
	for _, text := range []string{
		"JobIDRaw|Submit|ElapsedRaw|TimelimitRaw|NCPUS|NNodes\n7|1709251200|90|2|8|1",
		"JobID|Submit|Start|End|Timelimit|AllocTRES|AllocNodes\n7|2024-03-01 00:00:00|2024-03-01T00:59:30|2024-03-01T01:01:00|02:00|cpu=8|1",
	} {
		g := mustRead(t, readSacct(t), text).Apps[0].Tasks[0]
		assert.Equal(t, []any{1, "cpu=8", 90 * time.Second, 2 * time.Minute}, []any{g.Count, g.Resources.String(), g.Runs, g.Limit}, text)
	}
}

const sacctHeader = "JobID|Submit|Elapsed|Timelimit|AllocTRES\n"

func sacctLine(id, tres string) string { return id + "|2024-03-01T00:00:00|01:00|02:00|" + tres + "\n" }

func TestAJobIsSpreadOverItsNodes(t *testing.T) {
	for tres, want := range map[string][]string{
		"cpu=8,gres/gpu=2,mem=3G,node=3":           {"2 × cpu=3, gpu=1, memory=1Gi apart", "1 × cpu=2, memory=1Gi apart"},
		"CPU=2,NODE=1":                             {"1 × cpu=2"},
		"cpu=8K,node=1K":                           {"1024 × cpu=8"},
		"cpu=1,gres/gpu:a=1,gres/gpu:b=1,node=1":   {"1 × cpu=1, gpu=2"},
		"cpu=1,energy=9,license/x=1,mem=64,node=1": {"1 × cpu=1, memory=64Mi"},
	} {
		var got []string
		for _, g := range mustRead(t, readSacct(t), sacctHeader+sacctLine("1", tres)).Apps[0].Tasks {
			got = append(got, fmt.Sprint(g.Count, " × ", g.Resources, map[bool]string{true: " apart"}[g.HasRules()]))
		}
		assert.Equal(t, want, got, tres)
	}
}

func TestBarsAreNotTakenForEmptyCells(t *testing.T) {
	s := mustRead(t, readSacct(t), "AdminComment|AllocCPUS|AllocNodes|AllocTRES|Layout|Constraints|JobID|Submit|Elapsed|Timelimit|NNodes\n"+
		"|8|1|cpu=8,mem=1G,node=1||a|b|7|1709251200|01:00|02:00|1")
	assert.Equal(t, "cpu=8, memory=1Gi", s.Apps[0].Tasks[0].Resources.String())
}

func TestARequeuedJobRunsEachTime(t *testing.T) {
	line := sacctLine("7", "cpu=1,node=1")
	apps := mustRead(t, readSacct(t), sacctHeader+strings.Replace(line, "T00", "T01", 1)+line).Apps
	require.Len(t, apps, 2)
	assert.Equal(t, []any{"7", "7#2", time.Hour}, []any{apps[0].Name, apps[1].Name, apps[1].At})
}

func TestAnAccountAsksForItsLeaf(t *testing.T) {
	for queues, want := range map[string][2]string{
		"[{name: default}, {name: science, queues: [{name: physics}]}]": {"root.science.physics", "root.default"},
		"[{name: physics}]": {"root.physics", "root.bio"},
	} {
		apps := mustRead(t, cluster(t, fourNodes+"queues: "+queues).ReadSacct, smallSacct).Apps
		assert.Equal(t, want, [2]string{apps[0].Queue, apps[1].Queue})
	}
}

func TestGapsInSacctAreWarnedOf(t *testing.T) {
	for text, message := range map[string]string{
		"JobID|Submit|Elapsed|AllocTRES\n1|1709251200|01:00|cpu=1,node=1":                 `in:1: "Timelimit": is missing`,
		"JobID|Submit|Elapsed|Timelimit|NCPUS|NNodes\n1|1709251200|01:00|02:00|1|1":       `in:2: "AllocTRES": is missing`,
		"State|" + sacctHeader + sacctLine("RUNNING|1", "cpu=1,node=1"):                   "had not ended",
		sacctHeader + sacctLine("1", "cpu=1,gres/fpga=1,node=1"):                          "is not counted: fpga",
		sacctHeader + sacctLine("1+0", "cpu=1,node=1") + sacctLine("1+1", "cpu=1,node=1"): "starts on its own (jobs like it: 2)",
	} {
		warnings := mustRead(t, readSacct(t), text).Warnings
		require.Len(t, warnings, 1, text)
		assert.Contains(t, warnings[0].String(), message)
	}
}

func TestSacctFaults(t *testing.T) {
	good := sacctLine("1", "cpu=1,node=1")
	with := func(old, replacement string) string { return sacctHeader + strings.Replace(good, old, replacement, 1) }
	requireFaults(t, readSacct(t), []fault{
		{"JobID|JobName|State", 1, "lacks Submit, Elapsed, AllocTRES; this command writes what is needed:\n  sacct --allusers"},
		{"JobID   JobName\n------- -------", 1, "no line has its header"},
		{sacctHeader, 0, "no job follows the header"},
		{with("1|", "Total|"), 2, `JobID: want one such as 7`},
		{with("2024-03-01T00:00:00", "03/01/24 00:00"), 2, "Submit: want a time"},
		{with("01:00", "60"), 2, "Elapsed: want a time"},
		{with("02:00", "99999-00:00:00"), 2, "Timelimit: too large"},
		{with("cpu=1", "cpu=1.5"), 2, "want a whole amount of cpu"},
		{with("node=1", "node=2"), 2, "with a CPU on each"},
		{with("|cpu=1,node=1", "") + good, 2, "the row has 4 cells, but the header 5"},
		{strings.ReplaceAll(sacctHeader+good, "|", ","), 2, "the row has 6 cells"},
		{"JobName|User|Comment|" + sacctHeader + "a|b|c|d|" + good, 2, "the row has 9 cells"}, // the user may be b or c
		{with("2024", "1824") + sacctLine("2", "cpu=1,node=1"), 3, "more than 100 years after the first submission"},
	})
	requireFaults(t, new(workload.Cluster).ReadSacct, []fault{{smallSacct, 0, "give -cluster"}})
	var large strings.Builder
	for i := range 21 {
		large.WriteString(sacctLine(fmt.Sprint(i), "cpu=1000000,node=1000000"))
	}
	requireRefusedCheaply(t, readSacct(t), strings.NewReader(sacctHeader+large.String()), "20000000 tasks")
	requireRefusedCheaply(t, readSacct(t), &endless{text: "|||"}, "64 KiB in a line")
}

func FuzzReadSacct(f *testing.F) {
	fuzzReader(f, readSacct(f), checkScenario, smallSacct, "JobName|"+sacctHeader+"a|b|"+sacctLine("1", "cpu=5,gres/gpu=1,node=2"))
}

func BenchmarkReadSacct(b *testing.B) {
	for _, jobs := range []int{10_000, 100_000} {
		var text strings.Builder
		for i := range jobs {
			text.WriteString(sacctLine(fmt.Sprint(i), fmt.Sprintf("cpu=%d,mem=4G,node=2", 2+i%15)))
		}
		read, whole := readSacct(b), sacctHeader+text.String()
		b.Run(fmt.Sprint(jobs, " jobs"), func(b *testing.B) {
			for b.Loop() {
				_, err := read("in", strings.NewReader(whole))
				require.NoError(b, err)
			}
		})
	}
}
