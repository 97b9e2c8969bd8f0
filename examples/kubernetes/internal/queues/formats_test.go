package queues

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth-scheduler/berth/resources"
)

func TestSavedNamespacesKeepTheirMeaning(t *testing.T) {
	text, err := os.ReadFile("testdata/formats/v1/namespaces.yaml")
	require.NoError(t, err)
	var list v1.NamespaceList
	require.NoError(t, yaml.UnmarshalStrict(text, &list))
	limit := resources.MustParseLimit
	for i, want := range []Limits{
		{Max: limit("cpu=64, memory=100G, nvidia.com/gpu=4"), Guarantee: limit("cpu=0.5"), MaxApps: 12},
		{Max: limit("cpu=2, memory=4Gi")},
	} {
		got, err := LimitsOf(&list.Items[i])
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	assert.Equal(t, "root.teams", list.Items[0].Annotations[parentKey])
}
