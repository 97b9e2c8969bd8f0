package podinfo

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/resources"
)

type text = map[string]string

func list(name v1.ResourceName, quantity string) v1.ResourceList {
	return v1.ResourceList{name: resource.MustParse(quantity)}
}

func container(cpu string) v1.Container {
	return v1.Container{Name: "c" + cpu, Resources: v1.ResourceRequirements{Requests: list("cpu", cpu)}}
}

func TestSize(t *testing.T) {
	sidecar := container("500m")
	sidecar.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
	shrinking := v1.PodStatus{ContainerStatuses: []v1.ContainerStatus{{Name: "c1", Resources: &v1.ResourceRequirements{Requests: list("cpu", "4")}}}}
	one := []v1.Container{container("1")}
	for want, pod := range map[string]v1.Pod{
		"pods=1":            {},
		"cpu=3, pods=1":     {Spec: v1.PodSpec{Containers: one, InitContainers: []v1.Container{container("3")}}},
		"cpu=1500m, pods=1": {Spec: v1.PodSpec{Containers: one, InitContainers: []v1.Container{sidecar}}},
		"cpu=1100m, pods=1": {Spec: v1.PodSpec{Containers: one, Overhead: list("cpu", "100m")}},
		"cpu=2, pods=1":     {Spec: v1.PodSpec{Containers: one, Resources: &v1.ResourceRequirements{Requests: list("cpu", "2")}}},
		"cpu=4, pods=1":     {Spec: v1.PodSpec{Containers: one, NodeName: "a"}, Status: shrinking},
	} {
		size, err := Size(&pod)
		require.NoError(t, err)
		assert.Equal(t, want, size.String())
	}
}

func TestVectorRoundsUpAndNeverWraps(t *testing.T) {
	for want, quantities := range map[string]v1.ResourceList{
		"memory=1": list("memory", "100m"), "cpu=1m": list("cpu", "1n"), "nvidia.com/gpu=2": list("nvidia.com/gpu", "2"),
	} {
		vector, err := Vector(quantities)
		require.NoError(t, err)
		assert.Equal(t, want, vector.String())
	}
	for _, quantities := range []v1.ResourceList{list("memory", "16Ei"), list("memory", "1e30"), list("cpu", "1E"), list("gpu", "1E")} {
		_, err := Vector(quantities)
		require.ErrorIs(t, err, resources.ErrOverflow)
	}
	_, err := Vector(list("cpu", "-1"))
	require.ErrorIs(t, err, resources.ErrNegative)
}

func pod(labels, annotations text) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", UID: "uid", Labels: labels, Annotations: annotations}}
}

func TestApp(t *testing.T) {
	owned := pod(nil, text{TaskGroupsKey: "[]"})
	owned.OwnerReferences = []metav1.OwnerReference{{UID: "job", Controller: new(true)}}
	for want, pod := range map[string]*v1.Pod{
		"ns/label":               pod(text{AppKey: "label", "applicationId": "x"}, text{AppKey: "x"}),
		"ns/annotation":          pod(text{"applicationId": "x"}, text{AppKey: "annotation"}),
		"ns/old":                 pod(text{"applicationId": "old", "spark-app-selector": "x"}, nil),
		"ns/spark":               pod(text{"spark-app-selector": "spark"}, nil),
		"ns/yunikorn-ns-autogen": pod(nil, nil),
		"ns/each-uid":            pod(text{AppKey: "each-uniqueautogen"}, nil),
		"ns/podgroup/g":          pod(text{PodGroupKey: "g", AppKey: "x"}, nil),
		"ns/both":                pod(text{PodGroupKey: "g", AppKey: "both"}, text{TaskGroupNameKey: "a"}),
		"ns/gang-job":            owned,
	} {
		assert.Equal(t, want, App(pod))
	}
	assert.NotEqual(t, App(pod(nil, text{TaskGroupsKey: "a"})), App(pod(nil, text{TaskGroupsKey: "b"})))
}

func TestQueue(t *testing.T) {
	assert.Equal(t, "a", Queue(pod(text{QueueKey: "a", "queue": "c"}, text{QueueKey: "b"})))
	assert.Equal(t, "b", Queue(pod(text{"queue": "c"}, text{QueueKey: "b"})))
	assert.Equal(t, "c", Queue(pod(text{"queue": "c"}, nil)))
}

func TestClaimedUser(t *testing.T) {
	assert.Equal(t, User{"u1", []string{"g"}}, ClaimedUser(pod(text{UserNameKey: "x"}, text{UserInfoKey: `{"user": "u1", "groups": ["g"]}`})))
	assert.Equal(t, User{Name: "u2"}, ClaimedUser(pod(text{UserNameKey: "u2"}, nil)))
	assert.Equal(t, User{Name: Nobody}, ClaimedUser(pod(text{UserNameKey: "x"}, text{UserInfoKey: `{"user": 7, "groups": ["g"]}`})))
}

func TestOnlyTrueAllowsPreemption(t *testing.T) {
	for value, want := range map[string]bool{"": false, "true": false, "True": false, "false": true, "False": true, "flase": true, "no": true} {
		optsOut, stated := OptsOut(text{AllowPreemptionKey: value})
		assert.Equal(t, want, optsOut, value)
		assert.Equal(t, value != "", stated, value)
	}
}

func TestAppsThatNoIDCouldNameStayApart(t *testing.T) {
	ids := map[string]bool{}
	for _, name := range []string{"caf\xe9", "caf\xe8", strings.Repeat("a", 2000), strings.Repeat("a", 2001)} {
		id := App(pod(nil, text{AppKey: name}))
		assert.True(t, utf8.ValidString(id))
		assert.Less(t, len(id), 1024)
		ids[id] = true
	}
	assert.Len(t, ids, 4)
}

func FuzzUser(f *testing.F) {
	f.Add(`{"user": "u1", "groups": ["g"]}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, info string) {
		require.NotEmpty(t, ClaimedUser(pod(nil, text{UserInfoKey: info})).Name)
	})
}

func FuzzQuantity(f *testing.F) {
	for _, seed := range []string{"1", "100m", "8Ei", "1e99", "1e-999999999", "9223372036854775807", "-0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quantity, err := ParseQuantity(text)
		if err != nil {
			return
		}
		for _, name := range []v1.ResourceName{"cpu", "memory"} {
			if vector, err := Vector(v1.ResourceList{name: quantity}); err == nil {
				counted := resource.MustParse(vector.Get(string(name)).Quantity())
				require.GreaterOrEqual(t, counted.Cmp(quantity), 0, "%s counts as %v", text, vector)
			}
		}
	})
}
