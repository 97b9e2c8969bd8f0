package workload_test

import (
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/examples/simulate/workload"
	"github.com/berth-scheduler/berth/resources"
)

const (
	nodeHeader = "sn,cpu_milli,memory_mib,gpu,model\n"
	podHeader  = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
	smallNodes = nodeHeader + "nœud,64000,262144,8,T4\nplain,500,1,0,\nlast,0,0,2,A10\n"
	smallPods  = podHeader + "a,1500,1024,1,460,T4|A10|T4\nb,0,0,2,1000,\nc,8000,0,0,0,\n"
)

func smallPack(t *testing.T) workload.Pack {
	t.Helper()
	return workload.Pack{Nodes: mustRead(t, workload.ReadNodes, smallNodes), Pods: mustRead(t, workload.ReadPods, smallPods)}
}

func podGPUs(pods []workload.Pod) (milli int64) {
	for _, pod := range pods {
		n, _ := pod.Resources.Get("gpu").Milli()
		milli += n
	}
	return milli
}

func TestPackColumns(t *testing.T) {
	v := resources.MustParse
	assert.Equal(t, workload.Pack{Nodes: []workload.Node{
		{Name: "nœud", Resources: v("cpu=64, memory=256Gi, gpu=8"), Labels: map[string]string{"model": "T4"}},
		{Name: "plain", Resources: v("cpu=500m, memory=1Mi")},
		{Name: "last", Resources: v("gpu=2"), Labels: map[string]string{"model": "A10"}},
	}, Pods: []workload.Pod{
		{Name: "a", Resources: v("cpu=1.5, memory=1Gi, gpu=0.46"), Models: []string{"A10", "T4"}},
		{Name: "b", Resources: v("gpu=2")},
		{Name: "c", Resources: v("cpu=8")},
	}}, smallPack(t))
}

func TestPackHoweverSaved(t *testing.T) {
	requireSameHoweverSaved(t, workload.ReadNodes, smallNodes)
	requireSameHoweverSaved(t, workload.ReadPods, smallPods)
	for name, text := range map[string]string{
		"semicolons":  strings.ReplaceAll(smallPods, ",", ";"),
		"tabs":        strings.ReplaceAll(smallPods, ",", "\t"),
		"spaces":      strings.ReplaceAll(smallPods, ",", " , "),
		"title":       "sep=,\nThe \"big\" run; name,,\n,,,\n" + smallPods + ",,,,,\n",
		"spreadsheet": "GPU Spec;QoS;Name;CPU-milli;Memory_MiB;NUM_GPU;gpu_milli\n\"A10 | T4\";\"x\ny\";a;1,5e3;\"1024\";1,0;460.0\nnan;;b;0;0;2;1000;\nNaN;;c;8000;0;nan;\n",
	} {
		assert.Equal(t, smallPack(t).Pods, mustRead(t, workload.ReadPods, text), name)
	}
}

func TestPackFaults(t *testing.T) {
	requireFaults(t, workload.ReadNodes, []fault{
		{"", 1, `no column "sn"`},
		{"title\nsn,cpu_mili,memory_mib,gpu,model\n", 2, `unknown column "cpu_mili"; did you mean "cpu_milli"?`},
		{"sn,cpu_milli,memory_mib,gpu,model,GPU\n", 1, `two columns are named "gpu"`},
		{"title\n\n" + nodeHeader + "\na,1,1,1,\n\na,1,1,1,\n", 7, `sn: "a" is also on line 5`},
		{nodeHeader + "a,1,1,0.5,\n", 2, "gpu: want a whole number"},
		{nodeHeader + "a,-1,1,1,\n", 2, "cpu_milli: want a whole number"},
		{nodeHeader + "a,nan,1,1,\n", 2, "cpu_milli: a value is required"},
		{nodeHeader + "a,1,1", 2, "gpu: a value is required"},
		{nodeHeader + "a,64.000,1,1,\n", 2, `"64.000" is ambiguous`},
		{nodeHeader + "a,64,000,1,1,T4\n", 2, "the row has 6 cells, but the header 5"},
		{nodeHeader + "a,1,1e18,1,\n", 2, "too large"},
		{nodeHeader + "a,1,1,1,\nTotal,1,1,1,\n", 3, "row of totals"},
		{nodeHeader + "caf\xe9,1,1,1,\n", 2, "save the file as UTF-8"},
		{nodeHeader + "a,1,1,1,\n\"b,1,1,1,\nc,1,1,1,\n", 3, "quoted-field"},
	})
	requireFaults(t, workload.ReadPods, []fault{
		{smallNodes, 1, `no column "name"`},
		{strings.Replace(smallPods, "gpu_spec", "gpu_specs", 1), 1, `did you mean "gpu_spec"?`},
		{podHeader + "a,1,1,2,500,\n", 2, "not 500 thousandths of each of 2"},
		{podHeader + "a,1,1,1,1001,\n", 2, "the most is 1000"},
		{podHeader + "a,1,1,1,,\n", 2, "gpu_milli: want 1 to 1000"},
		{podHeader + "a,1,1,,500,\n", 2, "num_gpu: want at least 1"},
		{podHeader + "a,1,1,0,250,\n", 2, "since gpu_milli is 250"},
	})
}

func TestPackLimits(t *testing.T) {
	requireRefusedCheaply(t, workload.ReadNodes, &endless{text: strings.Repeat("sn,", 1000)}, "64 KiB in a line")
	open := io.MultiReader(strings.NewReader(podHeader+`"`), &endless{text: "a,1,1,0,0,\n"})
	requireRefusedCheaply(t, workload.ReadPods, open, "is a quote left open?")
}

func TestShuffleDependsOnlyOnTheSeed(t *testing.T) {
	p := smallPack(t)
	orders := map[string]bool{}
	for seed := range uint64(200) {
		shuffled := p.Shuffle(seed)
		require.Equal(t, shuffled, p.Shuffle(seed))
		require.ElementsMatch(t, p.Nodes, shuffled.Nodes)
		require.ElementsMatch(t, p.Pods, shuffled.Pods)
		orders[shuffled.Nodes[0].Name+shuffled.Pods[0].Name] = true
	}
	assert.Len(t, orders, 9)
	assert.Equal(t, smallPack(t), p)
}

func TestInflateEndsJustUnderTheRatio(t *testing.T) {
	p := smallPack(t)
	p.Pods[2].Name = "a-copy-0"
	for seed := range uint64(50) {
		inflated, err := p.Inflate(13, seed)
		require.NoError(t, err)
		require.Equal(t, p.Pods, inflated.Pods[:3])
		require.InDelta(t, 129_000, podGPUs(inflated.Pods), 1000)
		again, err := p.Inflate(13, seed)
		require.NoError(t, err)
		require.Equal(t, inflated, again)
		names := map[string]bool{}
		for _, pod := range inflated.Pods {
			names[pod.Name] = true
		}
		require.Len(t, names, len(inflated.Pods))

		deflated, err := inflated.Inflate(1.3, seed)
		require.NoError(t, err)
		require.InDelta(t, 12_000, podGPUs(deflated.Pods), 1000)
		require.Subset(t, inflated.Pods, deflated.Pods)
	}
}

func TestInflateRefuses(t *testing.T) {
	p := smallPack(t)
	for _, ratio := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		_, err := p.Inflate(ratio, 1)
		require.ErrorIs(t, err, workload.ErrInflate)
	}
	_, err := workload.Pack{Nodes: p.Nodes, Pods: p.Pods[2:]}.Inflate(1.3, 1)
	require.ErrorContains(t, err, "must have GPUs")
	_, err = workload.Pack{Nodes: p.Nodes, Pods: []workload.Pod{{Resources: resources.MustParse("gpu=1m")}}}.Inflate(1000, 1)
	require.ErrorIs(t, err, workload.ErrTooLarge)
}

func TestPublicPodListsLoad(t *testing.T) {
	for name, want := range map[string][2]int64{
		"default": {8152, 6_086_800}, "cpu250": {9420, 6_086_800}, "gpushare100": {8152, 3_952_670},
		"gpuspec33": {8152, 6_086_800}, "multigpu40": {8746, 9_442_800},
	} {
		p, err := workload.LoadPack(publicData(t, "openb/openb_node_list_gpu_node.csv"), publicData(t, "openb/openb_pod_list_"+name+".csv"))
		require.NoError(t, err)
		assert.Len(t, p.Nodes, 1213)
		assert.Equal(t, want, [2]int64{int64(len(p.Pods)), podGPUs(p.Pods)}, name)

		p, err = p.Shuffle(1).Inflate(1.3, 1)
		require.NoError(t, err)
		assert.InDelta(t, 6212*1300-4000, podGPUs(p.Pods), 4000, name)
	}
}
