package host

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/kube"
	"github.com/berth-scheduler/berth/placement"
)

// A test cannot set the machine's clock, so these move the Host's two readings of it apart.

const year = 365 * 24 * time.Hour

// hostAYearAhead returns a Host that has just read a wall clock which is a year ahead.
func hostAYearAhead() *Host {
	h := New(nil, Config{}, prometheus.NewRegistry())
	h.scheduler = new(berth.Scheduler)
	h.readClock()
	h.now = h.now.Add(year)
	return h
}

// elapse lets time pass, and puts the wall clock right.
func (h *Host) elapse(d time.Duration) {
	h.tick = h.tick.Add(d)
	h.now = h.tick.Round(0)
}

func TestOnlyTheTickHasAMonotonicReading(t *testing.T) {
	var h Host
	h.readClock()
	assert.Contains(t, h.tick.String(), " m=")
	assert.NotContains(t, h.now.String(), " m=")
}

func TestAClockThatIsSetBackStretchesNoWait(t *testing.T) {
	t.Run("the pause of placeholders", func(t *testing.T) {
		h, a := hostAYearAhead(), &app{}
		h.pausePlaceholders(a, false)
		h.elapse(time.Second - 1)
		h.pausePlaceholders(a, false)
		assert.Equal(t, time.Second, a.pause, "the first pause goes on")
		h.elapse(1)
		h.pausePlaceholders(a, false)
		assert.Equal(t, 2*time.Second, a.pause, "the second has begun")
	})
	t.Run("the next sweep", func(t *testing.T) {
		h := hostAYearAhead()
		h.explain()
		h.reporting.stale = true
		h.elapse(staleGap - 1)
		h.explain()
		assert.True(t, h.reporting.stale)
		h.elapse(1)
		h.explain()
		assert.False(t, h.reporting.stale)
	})
	t.Run("new figures in a status", func(t *testing.T) {
		h, p := hostAYearAhead(), &pod{object: &v1.Pod{}}
		h.tell(p, kube.Status{Message: "1 node"})
		h.elapse(sweepGap/2 - 1)
		h.tell(p, kube.Status{Message: "2 node"})
		assert.Equal(t, "1 node", p.status.Message)
		h.elapse(1)
		h.tell(p, kube.Status{Message: "2 node"})
		assert.Equal(t, "2 node", p.status.Message)
	})
	t.Run("the sleep until the scheduler's next deadline", func(t *testing.T) {
		h := hostAYearAhead()
		h.explain()
		require.NoError(t, h.scheduler.PutNode(berth.NodeSpec{Name: "node"}))
		require.NoError(t, h.scheduler.Submit(h.now, berth.AppSpec{ID: "app", Tasks: []berth.TaskSpec{{ID: "task"}}}))
		run := h.scheduler.Schedule(h.now, berth.Options{})[0].Run
		require.NoError(t, h.scheduler.End(h.now, run.ID(), berth.Outcome{Cause: placement.Refused, Retry: true}))
		h.scheduler.Schedule(h.now, berth.Options{})
		backOffEnds, _ := h.scheduler.NextWake()
		require.Equal(t, time.Second, backOffEnds.Sub(h.now))
		assert.LessOrEqual(t, h.untilWake(), time.Second)
	})
}
