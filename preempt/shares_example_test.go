package preempt_test

import (
	"fmt"
	"log"

	"github.com/berth-scheduler/berth/preempt"
	"github.com/berth-scheduler/berth/resources"
)

// Research has borrowed 30 GPUs, of which protection keeps 20.
func ExampleIdealShares() {
	gpus, guarantee := resources.MustParse, resources.MustParseLimit
	shares, err := preempt.IdealShares(gpus("gpu=100"), preempt.Load{Name: "root", Children: []preempt.Load{
		{Name: "research", Children: []preempt.Load{
			{Name: "train", Guarantee: guarantee("gpu=30"), Used: gpus("gpu=50"), Protected: true},
			{Name: "sweep", Guarantee: guarantee("gpu=20"), Used: gpus("gpu=30")},
		}},
		{Name: "serve", Guarantee: guarantee("gpu=50"), Used: gpus("gpu=20"), Pending: gpus("gpu=30")},
	}}, preempt.ShareOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"research", "train", "sweep", "serve"} {
		s := shares.Of(name)
		fmt.Printf("%s: ideal %q, untouchable %q, take %q\n", name, s.Ideal, s.Untouchable, s.Take)
	}
	// Output:
	// research: ideal "gpu=70", untouchable "gpu=20", take "gpu=10"
	// train: ideal "gpu=50", untouchable "gpu=20", take ""
	// sweep: ideal "gpu=20", untouchable "", take "gpu=10"
	// serve: ideal "gpu=30", untouchable "", take ""
}

// Batch owes 40 CPUs, but a round takes only until 10% of the cluster has gone.
func ExampleShares_Round() {
	cpus, half := resources.MustParse, resources.MustParseLimit("cpu=50")
	shares, err := preempt.IdealShares(cpus("cpu=100"), preempt.Load{Name: "root", Children: []preempt.Load{
		{Name: "batch", Guarantee: half, Used: cpus("cpu=100")},
		{Name: "serve", Guarantee: half, Pending: cpus("cpu=40")},
	}}, preempt.ShareOptions{CapPercent: 10})
	if err != nil {
		log.Fatal(err)
	}
	round := shares.Round()
	for _, run := range []string{"cpu=4", "cpu=8", "cpu=88"} {
		fmt.Println(run, round.Take("batch", cpus(run)))
	}
	// Output:
	// cpu=4 true
	// cpu=8 true
	// cpu=88 false
}
