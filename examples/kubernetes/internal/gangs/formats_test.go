package gangs_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/gangs"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/podinfo"
)

func podsOfVersion1(t *testing.T) []v1.Pod {
	t.Helper()
	text, err := os.ReadFile("testdata/formats/v1/pods.yaml")
	require.NoError(t, err)
	var list v1.PodList
	require.NoError(t, yaml.UnmarshalStrict(text, &list))
	return list.Items
}

func TestSavedPodsKeepTheirAppQueueAndUser(t *testing.T) {
	var got []string
	for _, pod := range podsOfVersion1(t) {
		user := podinfo.ClaimedUser(&pod)
		got = append(got, fmt.Sprintf("%s %q %s%v %t", podinfo.App(&pod), podinfo.Queue(&pod), user.Name, user.Groups, podinfo.IsPlaceholder(&pod)))
	}
	assert.Equal(t, []string{
		`team/spark-1 "root.spark" ann[staff] false`,
		`team/spark-1 "" nobody[] true`,
		`team/etl "root.etl" bob[] false`,
		`team/old "root.old" nobody[] false`,
		`team/spark-2 "" nobody[] false`,
		`team/job-uid-unique "" nobody[] false`,
		`team/podgroup/mpi "" nobody[] false`,
		`team/yunikorn-team-autogen "" nobody[] false`,
		`team/gang-uid-job "" nobody[] false`,
		`team/gang-4f53cda18c2baa0c "" nobody[] false`,
	}, got)
}

func TestTheSavedGangKeepsItsMeaningAndItsPlaceholder(t *testing.T) {
	pods := podsOfVersion1(t)
	driver, saved := &pods[0], &pods[1]
	assert.Equal(t, "false", driver.Annotations[podinfo.AllowPreemptionKey])
	policy, ignored := gangs.ParsePolicy(driver.Annotations[podinfo.ParametersKey])
	assert.Equal(t, gangs.Policy{Timeout: time.Minute, Hard: true}, policy)
	assert.Empty(t, ignored)
	groups, err := gangs.ParseGroups(driver.Annotations[podinfo.TaskGroupsKey])
	require.NoError(t, err)
	require.Len(t, groups, 1)
	assert.Equal(t, int32(2), groups[0].MinMember)
	assert.Equal(t, "cpu=500m, memory=1Gi, pods=1", groups[0].Size.String())

	made := groups[0].Placeholder(driver, "pause", "x")
	assert.Subset(t, made.Labels, saved.Labels)
	assert.Subset(t, made.Annotations, saved.Annotations)
	assert.Equal(t, saved.OwnerReferences, made.OwnerReferences)
	assert.Equal(t, map[string]string{"zone": "z1"}, made.Spec.NodeSelector)
	assert.Equal(t, []v1.Toleration{{Key: "spot", Operator: v1.TolerationOpExists}}, made.Spec.Tolerations)
	assert.Equal(t, &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: "rack"}}}}, made.Spec.Affinity)
	assert.Equal(t, []v1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: "zone", WhenUnsatisfiable: v1.DoNotSchedule}},
		made.Spec.TopologySpreadConstraints)
}
