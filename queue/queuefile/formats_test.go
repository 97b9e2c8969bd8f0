package queuefile_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/sampletest"
	"github.com/berth-scheduler/berth/queue"
	"github.com/berth-scheduler/berth/queue/queuefile"
	"github.com/berth-scheduler/berth/resources"
)

func readSample(t *testing.T, path string) *queuefile.File {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return read(t, string(text))
}

func TestSavedFilesCoverEverySetting(t *testing.T) {
	paths, err := filepath.Glob("testdata/formats/*/*.yaml")
	require.NoError(t, err)
	var partitions []queuefile.Partition
	var trees []queue.Config
	for _, path := range paths {
		for _, p := range readSample(t, path).Partitions {
			partitions, trees = append(partitions, *p), append(trees, p.Tree.Config())
		}
	}
	assert.Empty(t, append(sampletest.Uncovered(partitions...), sampletest.Uncovered(trees...)...),
		"add a sample with these settings, and leave the old ones as they are")
}

func TestTheSavedFileOfVersion1KeepsItsMeaning(t *testing.T) {
	file, limit := readSample(t, "testdata/formats/v1/queues.yaml"), resources.MustParseLimit
	assert.Equal(t, []string{"1 checksum", "5 usergroupresolver", "6 quotapreemptionenabled", "20 quota.preemption.delay",
		"29 application.unschedasks.backoff", "30 application.unschedasks.backoff.delay"}, warned(file.Warnings))
	require.Len(t, file.Partitions, 2)
	main, quiet := file.Partitions[0], file.Partitions[1]
	assert.Equal(t, []any{"default", queuefile.Pack, map[string]float64{"cpu": 2, "gpu": 0.5}, true}, []any{main.Name, main.NodeOrder, main.Weights, main.Preemption})
	assert.Equal(t, []any{"quiet", queuefile.Spread, map[string]float64{"cpu": 1, "memory": 1}, false}, []any{quiet.Name, quiet.NodeOrder, quiet.Weights, quiet.Preemption})

	root := main.Tree.Config()
	assert.Equal(t, []queue.UserLimit{{Users: []string{"*"}, MaxApps: 20}}, root.Limits)
	assert.Equal(t, []queue.Config{{
		Name: "prod", Guarantee: limit("cpu=1.5, memory=1Gi"), Max: limit("cpu=1.5, memory=1Gi"),
		Order: queue.FIFO, Preemption: queue.PreemptionConfig{Disabled: queue.On},
	}, {
		Name: "teams", Parent: true, MaxApps: 10,
		Limits: []queue.UserLimit{{Users: []string{"ann"}, Groups: []string{"dev"}, Max: limit("gpu=0.5")}},
		Order:  queue.Fair, IgnorePriority: queue.On, PriorityFence: true, PriorityOffset: -7,
		Preemption: queue.PreemptionConfig{Disabled: queue.Off, Fence: true, InQueue: queue.On, SpareHigherPriority: queue.On,
			Delay: new(10 * time.Second), MinRunTime: new(2 * time.Minute)},
		Template: &queue.Config{MaxApps: 2, Guarantee: limit("cpu=1"), Max: limit("cpu=4"), Order: queue.FIFO, IgnorePriority: queue.Off,
			Preemption: queue.PreemptionConfig{Disabled: queue.Off, InQueue: queue.Off}},
	}, {Name: "sandbox"}}, root.Children)

	for _, c := range []struct {
		app  queuefile.Request
		want string
	}{
		{queuefile.Request{User: "bob", Queue: "prod"}, "root.prod"},
		{queuefile.Request{User: "cy", UserGroups: []string{"ops"}, Queue: "prod"}, "root.prod"},
		{queuefile.Request{User: "cy", UserGroups: []string{"admins"}, Queue: "prod"}, "root.prod"},
		{queuefile.Request{User: "cy", Queue: "prod"}, "root.sandbox"},
		{queuefile.Request{User: "guest", UserGroups: []string{"ops"}, Queue: "prod"}, "root.sandbox"},
		{queuefile.Request{User: "cy", Tags: map[string]string{"namespace": "web"}}, "root.teams.web"},
		{queuefile.Request{User: "cy", UserGroups: []string{"developers"}}, "root.teams.cy"},
	} {
		leaf, err := main.Admission.Admit(c.app)
		require.NoError(t, err, c.app)
		assert.Equal(t, c.want, leaf.Path(), c.app)
	}
}
