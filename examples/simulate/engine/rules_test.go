package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
)

func TestRulesCountOnlyTheirOwnGroup(t *testing.T) {
	const nodes = `
nodes:
  - {name: a1, resources: {cpu: 64}, labels: {zone: a, rack: a1}}
  - {name: a2, resources: {cpu: 64}, labels: {zone: a, rack: a2}}
  - {name: a3, resources: {cpu: 64}, labels: {zone: a, rack: a3}}
  - {name: b1, resources: {cpu: 64}, labels: {zone: b, rack: b1}}
`
	for _, c := range []struct {
		name, app string
		want      map[string]int // starts by node
	}{
		{"copies of an app", `count: 2, tasks: [{count: 3, resources: {cpu: 1}, apart: zone}]`, map[string]int{"a1": 2, "b1": 2}},
		{"groups of an app", `tasks: [{name: x, resources: {cpu: 1}, apart: zone}, {name: y, resources: {cpu: 1}, apart: zone}]`, map[string]int{"a1": 2}},
		{"both rules", `tasks: [{count: 4, resources: {cpu: 1}, apart: rack, spread: zone}]`, map[string]int{"a1": 1, "a2": 1, "b1": 1}},
		{"a gang, apart", `gang: {}, tasks: [{count: 4, resources: {cpu: 1}, apart: rack}]`, map[string]int{"a1": 1, "a2": 1, "a3": 1, "b1": 1}},
		{"a gang, spread", `gang: {}, tasks: [{count: 6, resources: {cpu: 1}, spread: zone}]`, map[string]int{"a1": 3, "b1": 3}},
		{"a gang with too few domains", `gang: {}, tasks: [{count: 3, resources: {cpu: 1}, apart: zone}]`, map[string]int{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, events := play(t, read(t, nodes+"apps: [{name: app, "+c.app+"}]"))
			got := map[string]int{}
			for _, e := range events {
				if e.Kind == engine.Start {
					got[e.Node]++
				}
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestAppsWithRulesShareNoReason(t *testing.T) {
	summary, _ := play(t, read(t, oneNode+"apps: [{name: a, count: 103, tasks: [{resources: {cpu: 1}, spread: zone}]}]"))
	require.Len(t, summary.Pending, 103)
	for _, pending := range summary.Pending {
		assert.Contains(t, pending.Reason, fmt.Sprintf("group=%s/task", pending.App))
	}
}

func TestRulesHoldAcrossARestart(t *testing.T) {
	const zones = `
settings: {until: 1h}
events: [{at: 10m, restart: true}]
nodes:
  - {name: a, count: 2, resources: {cpu: 8}, labels: {zone: a}}
  - {name: b, count: 2, resources: {cpu: 8}, labels: {zone: b}}
  - {name: c, resources: {cpu: 2}, labels: {zone: c}}
`
	_, apart := play(t, read(t, zones+`  - {name: d, at: 20m, resources: {cpu: 8}, labels: {zone: d}}
apps: [{name: db, tasks: [{count: 4, resources: {cpu: 1}, apart: zone}]}]`))
	assert.Equal(t, []string{"0 start db", "0 start db", "0 start db", "1200 start db"}, apart.of(engine.Start), "the fourth waits for a fourth zone")
	_, spread := play(t, read(t, zones+`apps: [{name: web, tasks: [{count: 12, resources: {cpu: 1}, spread: zone}]}]`))
	assert.Len(t, spread.of(engine.Start), 3+3+2, "the small zone holds two, so the others stop at three")
}
