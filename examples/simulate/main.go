package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
	"github.com/berth-scheduler/berth/examples/simulate/workload"
)

func main() {
	if err := run(os.Args[min(2, len(os.Args)):]); err != nil {
		fmt.Fprintln(os.Stderr, "simulate:", err)
		os.Exit(2)
	}
}

func run(args []string) error {
	flags := flag.NewFlagSet("run", flag.ExitOnError)
	events, policy := flags.String("events", "", "write the event log to this file"), flags.String("policy", "", "the order of nodes")
	flags.Bool("json", true, "print the summary as JSON")
	_ = flags.Parse(args)
	scenario, err := workload.Load(flags.Arg(0))
	if err != nil {
		return err
	}
	if *policy != "" {
		scenario.Settings.Policy = *policy
	}
	var options engine.Options
	if *events != "" {
		file, err := os.Create(*events)
		if err != nil {
			return err
		}
		w := bufio.NewWriter(file)
		defer w.Flush()
		encoder := json.NewEncoder(w)
		options.Observe = func(e engine.Event) { _ = encoder.Encode(e) }
	}
	summary, err := engine.Run(scenario, options)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(summary)
}
