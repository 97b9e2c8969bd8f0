package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
	"github.com/berth-scheduler/berth/examples/simulate/internal/text"
)

// maxPrinted is how many queues, and how many reasons, a summary prints. JSON has them all.
const maxPrinted = 20

// printTable aligns rows of cells.
func printTable(w io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.Plain(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // w keeps its own error
}

// counts writes the first count and those of the others that are not zero.
func counts(first string, others ...count) string {
	parts := []string{first}
	for _, c := range others {
		if c.n > 0 {
			parts = append(parts, fmt.Sprint(c.n, " ", c.what))
		}
	}
	return strings.Join(parts, ", ")
}

type count struct {
	n    int
	what string
}

func printSummary(w io.Writer, r runResult) {
	rows := [][]string{
		{"Ran", text.Span(r.EndSeconds) + " with " + r.String()},
		{"Apps", counts(fmt.Sprintf("%d of %d finished", r.AppsFinished, r.Apps), count{r.AppsUnfinished, "unfinished"},
			count{r.AppsFailed, "failed"}, count{r.AppsRejected, "rejected"}, count{r.AppsCancelled, "cancelled"})},
		{"Tasks", counts(text.Count(r.Starts, "start"), count{r.TasksFinished, "finished"}, count{r.Evictions, "evicted"}, count{r.Refusals, "refused"})},
	}
	if r.Livelock {
		rows = append(rows, []string{"Livelock", "the same tasks were being evicted again and again"})
	}
	if r.WorkLostSeconds > 0 {
		rows = append(rows, []string{"Work lost", text.Span(r.WorkLostSeconds)})
	}
	if r.AppsStarted > 0 {
		rows = append(rows, []string{"Wait", fmt.Sprintf("mean %s, 95th percentile %s, longest %s",
			text.Span(r.MeanWaitSeconds), text.Span(r.P95WaitSeconds), text.Span(r.MaxWaitSeconds))})
	}
	if r.JobsSkipped != nil {
		steps := count{r.StepsSkipped, "steps skipped"}
		if steps.n == 1 {
			steps.what = "step skipped"
		}
		rows = append(rows, []string{"Slowdown", fmt.Sprintf("mean bounded %.2f", r.MeanBoundedSlowdown)},
			[]string{"Trace", counts(text.Count(*r.JobsSkipped, "job")+" skipped", steps,
				count{*r.JobsOverran, "ended at their limit"}, count{r.JobsDependent, "did not wait for a preceding job"})})
	}
	var used []string
	for _, resource := range r.Resources {
		used = append(used, fmt.Sprintf("%s %.1f%%", resource.Name, resource.MeanPercent))
	}
	if len(used) > 0 {
		rows = append(rows, []string{"Utilisation", strings.Join(used, ", ")})
	}
	printTable(w, rows)

	if len(r.Queues) > 1 {
		rows = [][]string{{"Queue", "Apps", "Finished", "Evicted", "Mean wait", "Longest wait"}}
		for _, q := range r.Queues[:min(len(r.Queues), maxPrinted)] {
			rows = append(rows, []string{q.Path, fmt.Sprint(q.Apps), fmt.Sprint(q.AppsFinished), fmt.Sprint(q.Evictions),
				waitCell(q.Waits, q.MeanWaitSeconds), waitCell(q.Waits, q.MaxWaitSeconds)})
		}
		fmt.Fprintln(w)
		printTable(w, rows)
		printRest(w, len(r.Queues))
	}
	printReasons(w, "Rejected", r.Rejected, r.AppsRejected)
	printReasons(w, "Still waiting", r.Pending, len(r.Pending))
}

func waitCell(waits engine.Waits, seconds float64) string {
	if waits.AppsStarted == 0 {
		return "-"
	}
	return text.Span(seconds)
}

func printReasons(w io.Writer, heading string, list []engine.AppReason, total int) {
	if total == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s\n", heading)
	for _, a := range list[:min(len(list), maxPrinted)] {
		fmt.Fprintf(w, "  %s (%s in %s): %s\n", text.Plain(a.App), text.Count(a.Tasks, "task"), text.Plain(a.Queue), text.Plain(a.Reason))
	}
	printRest(w, total)
}

func printRest(w io.Writer, total int) {
	if total > maxPrinted {
		fmt.Fprintf(w, "  and %d more; see -json or -events\n", total-maxPrinted)
	}
}
