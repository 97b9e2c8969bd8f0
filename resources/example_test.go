package resources_test

import (
	"fmt"

	"github.com/berth-scheduler/berth/resources"
)

func Example() {
	worker := resources.MustParse("cpu=1.5, memory=4Gi, gpu=500m")
	gang, err := worker.Mul(6)
	if err != nil {
		panic(err)
	}
	node := resources.MustParse("cpu=8, memory=64Gi, gpu=4")

	fmt.Println(gang)
	fmt.Println("fits:", gang.Fits(node), "short of:", gang.Excess(node))
	fmt.Println("within quota:", gang.Within(resources.MustParseLimit("gpu=3")))
	fmt.Println("one worker's share:", resources.DominantShare(worker, node))
	// Output:
	// cpu=9, gpu=3, memory=24Gi
	// fits: false short of: cpu=1
	// within quota: true
	// one worker's share: 18.8%
}

func ExampleNew() {
	fmt.Println(resources.New(resources.Milli("cpu", 250), resources.Whole("memory", 1<<30)))

	_, err := resources.New(resources.Milli("licences", 250))
	fmt.Println(err)
	// Output:
	// cpu=250m, memory=1Gi <nil>
	// resource "licences": amount is finer than the resource's unit
}
