package queuefile_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/internal/testdata/shared"
	"github.com/berth-scheduler/berth/queue/queuefile"
)

const (
	teamQueues  = "{partitions: [{queues: [{name: team, resources: {max: {vcore: 8}}}]}]}"
	otherQueues = "{partitions: [{queues: [{name: other}]}]}"
)

func TestHelmValuesHoldTheQueues(t *testing.T) {
	want := read(t, teamQueues).Partitions[0].Tree.Config()
	for text, warnings := range map[string][]string{
		"yunikornDefaults:\n  queues.yaml: |\n" + indent(teamQueues):                                            nil,
		"yunikorn:\n yunikornDefaults:\n  queues.yaml: |\n" + indent(teamQueues):                                nil,
		"yunikornDefaults: {}\nconfiguration: |\n" + indent(teamQueues):                                         nil,
		"image: {tag: a}\nweb: {}\nyunikornDefaults:\n  log.level: INFO\n  queues.yaml: " + teamQueues:          {"1 image", "4 log.level"},
		"configuration: '" + otherQueues + "'\nyunikornDefaults: {queues.yaml: '" + teamQueues + "'}":           {"1 configuration"},
		"yunikornDefaults:\n service.policyGroup: g\n queues.yaml: " + otherQueues + "\n g.yaml: " + teamQueues: {"3 queues.yaml"},
	} {
		file := read(t, text)
		assert.Equal(t, want, file.Partitions[0].Tree.Config(), text)
		assert.Equal(t, warnings, warned(file.Warnings), text)
	}
}

func TestHelmValuesWithoutQueuesGiveTheDefault(t *testing.T) {
	file := read(t, "configuration: null\nyunikornDefaults: {}")
	assert.Equal(t, []string{"2 yunikornDefaults"}, warned(file.Warnings))
	leaf, err := file.Partitions[0].Admission.Admit(queuefile.Request{User: "ann", Tags: map[string]string{"namespace": "web"}})
	require.NoError(t, err)
	assert.Equal(t, "root.web", leaf.Path())
}

func TestFaultsInHelmValues(t *testing.T) {
	const stray = ": YuniKorn's default queues would apply in its place"
	for text, message := range map[string]string{
		"yunikornDefaults:\n  queues.yaml: |\n    partitions:\n      - title: a":         `f:4: unknown key "title"`,
		"yunikornDefaults:\n  queues.yml: " + teamQueues:                                 "f:2: queues.yml" + stray,
		"yunikornDefaults:\n  queues.yaml: |\n  partitions: []":                          "the document is empty",
		"yunikornDefaults:\n  queues.yaml:\n  partitions: []":                            "f:2: queues.yaml" + stray,
		"yunikornDefaults:\n  group.yaml: " + teamQueues:                                 "f:2: group.yaml" + stray,
		"embedAdmissionController: true\nyunikornDefault:\n  queues.yaml: " + teamQueues: "f:3: queues.yaml" + stray,
		"yunikorndefaults: {}":  "it is spelt yunikornDefaults",
		"yunikornDefaults: [a]": "f:1: yunikornDefaults: want a mapping",
	} {
		_, err := queuefile.Read("f", strings.NewReader(text))
		assert.ErrorContains(t, err, message, text)
	}
}

func TestPublicHelmValuesLoad(t *testing.T) {
	text, err := os.ReadFile(shared.Path(t, "data/helm-values.yaml"))
	require.NoError(t, err)
	p := read(t, string(text)).Partitions[0]
	leaf, err := p.Tree.Leaf("root.emr.emr-data-team-b")
	require.NoError(t, err)
	assert.Equal(t, "cpu=50, memory=200G", leaf.Guarantee().String())
	assert.Equal(t, queuefile.Pack, p.NodeOrder)
}
