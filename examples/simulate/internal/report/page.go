package report

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
	"github.com/berth-scheduler/berth/examples/simulate/internal/text"
	"github.com/berth-scheduler/berth/examples/simulate/workload"
)

//go:embed page.html page.css
var templates embed.FS

// maxRows is how long a table may be.
const maxRows = 100

// A page is all that page.html shows.
type page struct {
	Title, Subtitle string
	Figures         []figure
	// Along says what the horizontal axis is, where that is not plain.
	Along         string
	Leaves        []key
	Utilisation   []chart
	QueueCharts   []chart
	OmittedCharts int
	Timeline      timeline
	TimelineKeys  []key

	Run               bool // and not a packing experiment
	Waits             []meter
	Queues            table[engine.QueueSummary]
	Pending, Rejected table[engine.AppReason]
}

type figure struct{ Value, Label string }

// A key is an entry of a legend.
type key struct{ Class, Label string }

type table[Row any] struct {
	Rows []Row
	More int
}

func newTable[Row any](rows []Row, total int) table[Row] {
	rows = rows[:min(len(rows), maxRows)]
	return table[Row]{rows, total - len(rows)}
}

// WriteRun writes the page, once the run has ended with this summary.
func (r *Recorder) WriteRun(w io.Writer, title, subtitle string, s *engine.Summary) error {
	end := s.EndSeconds
	if s.AppsUnfinished > 0 { // leaves room to see how things stand at the end
		end *= 1.03
	}
	a := axis{end: max(end, 1)}
	a.edges = edges(r.instants, a.end)
	busiest := r.busiest(a.end)
	coloured, others := colourLeaves(busiest)
	p := page{
		Title:    title,
		Subtitle: fmt.Sprintf("%s on %s, %s", text.Span(s.EndSeconds), text.Count(len(r.nodes), "node"), subtitle),
		Figures:  r.figures(s), Utilisation: r.utilisation(a, coloured), Timeline: r.timeline(a),
		Run: true, Waits: r.waits(), Queues: newTable(s.Queues, len(s.Queues)),
		Pending: newTable(s.Pending, len(s.Pending)), Rejected: newTable(s.Rejected, s.AppsRejected),
	}
	if len(r.instants) > maxSteps {
		p.Along = fmt.Sprintf("Each step is the mean over %s.", text.Span(a.end/maxSteps))
	}
	p.QueueCharts, p.OmittedCharts = r.queueCharts(a, busiest)
	for _, leaf := range coloured {
		p.Leaves = append(p.Leaves, key{leaf.class(), leaf.path})
	}
	if others {
		p.Leaves = append(p.Leaves, key{"q0", "other queues"})
	}
	p.TimelineKeys = r.timelineKeys(p.Timeline, s.Evictions > 0)
	return p.write(w)
}

func (r *Recorder) figures(s *engine.Summary) []figure {
	figures := []figure{{fmt.Sprintf("%d of %d", s.AppsFinished, s.Apps), "apps finished"}}
	if names := r.resourceNames(); len(names) > 0 {
		if i := slices.IndexFunc(s.Resources, func(r engine.ResourceSummary) bool { return r.Name == names[0] }); i >= 0 {
			figures = append(figures, figure{fmt.Sprintf("%.1f%%", s.Resources[i].MeanPercent), "mean use of " + names[0]})
		}
	}
	if s.AppsStarted > 0 {
		figures = append(figures, figure{text.Span(s.MeanWaitSeconds), "mean wait"}, figure{text.Span(s.MaxWaitSeconds), "longest wait"})
	}
	return append(figures, figure{fmt.Sprint(s.Evictions), "tasks evicted"}, figure{fmt.Sprint(len(s.Pending)), "still waiting"})
}

func (r *Recorder) timelineKeys(t timeline, evictions bool) (keys []key) {
	if kinds := r.holdKinds(); t.HeatMap == "" {
		keys = []key{{"q0", "run"}}
		for _, kind := range kinds {
			keys = append(keys, key{"q0 " + kind.String(), kind.String()})
		}
	} else if keys = []key{{"idle", "idle"}, {"q1", "full"}}; len(kinds) > 0 {
		keys = append(keys, key{"kept", "idle but held"})
	}
	if evictions {
		keys = append(keys, key{"evicted", "evicted"})
	}
	if slices.ContainsFunc(t.Bars, func(b bar) bool { return b.Class == "absent" }) {
		keys = append(keys, key{"absent", "node absent"})
	}
	if len(t.Restarts) > 0 {
		keys = append(keys, key{"line restart", "restart"})
	}
	return keys
}

func (p *page) write(w io.Writer) error {
	t, err := template.New("page.html").Funcs(template.FuncMap{
		"span":  text.Span,
		"minus": func(a, b float64) float64 { return a - b },
	}).ParseFS(templates, "page.*")
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

// A PackRecorder is a [Recorder] for a packing experiment, in which the count
// of pods placed stands for time. It is not safe for concurrent use.
type PackRecorder struct {
	recorder *Recorder
	placed   float64
}

const packApp = "pods"

// NewPackRecorder returns a PackRecorder for these nodes.
func NewPackRecorder(nodes []workload.Node) *PackRecorder {
	r := NewRecorder(nil)
	for _, n := range nodes {
		r.Observe(engine.Event{Kind: engine.Join, Node: n.Name, Amount: n.Resources})
	}
	r.Observe(engine.Event{Kind: engine.Submit, App: packApp, Queue: "root." + packApp})
	return &PackRecorder{recorder: r}
}

// Observe takes the next event of [engine.Pack].
func (r *PackRecorder) Observe(e engine.Event) {
	e.T, e.App = r.placed, packApp
	r.recorder.Observe(e)
	r.placed++
}

// Write writes the page, once the experiment has ended with this summary.
func (r *PackRecorder) Write(w io.Writer, title, subtitle string, s *engine.PackSummary) error {
	a := axis{end: max(r.placed, 1), counts: true}
	a.edges = edges(r.recorder.instants, a.end)
	coloured, _ := colourLeaves(r.recorder.busiest(a.end))
	p := page{
		Title:    title,
		Subtitle: fmt.Sprintf("%s offered to %s, %s", text.Count(s.Pods, "pod"), text.Count(s.Nodes, "node"), subtitle),
		Figures: []figure{
			{fmt.Sprintf("%.2f%%", s.GPUAllocatedPercent), "of GPUs allocated"},
			{fmt.Sprintf("%.2f%%", s.CPUAllocatedPercent), "of CPUs allocated"},
			{fmt.Sprint(s.Placed), "pods placed"}, {fmt.Sprint(s.Dropped), "pods dropped"},
		},
		Along:       "The horizontal axis counts the pods placed so far.",
		Utilisation: r.recorder.utilisation(a, coloured),
	}
	if s.Nodes > 0 {
		p.Timeline = r.recorder.heatMap(a)
		p.TimelineKeys = r.recorder.timelineKeys(p.Timeline, false)
	}
	return p.write(w)
}
