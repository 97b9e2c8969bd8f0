// Berth-demo starts a throwaway cluster on loopback, with fake nodes, the scheduler
// and a sample job, to try with kubectl. Run it with "make demo" in examples/kubernetes.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/testcluster"
)

const guide = `
The cluster has four fake nodes of 4 CPUs, and a batch job fills them. In another terminal:

  export KUBECONFIG=%q PATH=%q:"$PATH"
  cd %q

  kubectl get pods -A -o wide -w     # leave this running somewhere
  kubectl apply -f driver.yaml       # a gang: after 5 s it takes back its queue's guarantee
  kubectl apply -f executors.yaml    # its members replace the placeholders
  kubectl apply -f podgroup.yaml     # a gang that has to wait
  kubectl describe pods -l job-name=training
  kubectl get events -A
  curl http://%s/api/queues          # also /api/apps, /api/reasons and /metrics

Logs are in %q. Press Ctrl-C to remove it all.
`

func main() {
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	interrupted := ctx.Err() != nil
	if stop(); !interrupted {
		fmt.Fprintln(os.Stderr, "berth-demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	fmt.Println("Starting a control plane, and building the scheduler...")
	cluster, err := testcluster.Start(ctx)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	program, token, err := cluster.Install(ctx, ".")
	if err != nil {
		return err
	}
	if err := populate(ctx, cluster); err != nil {
		return err
	}
	controllers, err := cluster.RunControllers("job", "garbagecollector", "disruption")
	if err != nil {
		return err
	}
	defer controllers.Kill()
	kubeconfig, err := cluster.WriteKubeconfig(cluster.Config.Host, cluster.Config.CAData, token)
	if err != nil {
		return err
	}
	scheduler, address, err := cluster.RunScheduler(ctx, program, kubeconfig, "-queues-configmap=berth/berth-queues", "-preemption-delay=5s")
	if err != nil {
		return err
	}
	defer scheduler.Kill()
	samples, err := filepath.Abs("deploy/samples")
	if err != nil {
		return err
	}
	fmt.Printf(guide, cluster.Kubeconfig, os.Getenv("KUBEBUILDER_ASSETS"), samples, address, cluster.Dir)
	<-ctx.Done()
	return ctx.Err()
}

func populate(ctx context.Context, cluster *testcluster.Cluster) error {
	kubelets := cluster.StartKubelets(ctx)
	for i := range 4 {
		if err := kubelets.AddNode(ctx, testcluster.Node(fmt.Sprint("node-", i+1), 4, nil)); err != nil {
			return err
		}
	}
	if err := cluster.InstallPodGroups(ctx); err != nil {
		return err
	}
	return cluster.Kubectl("", "apply", "-f", "deploy/samples/batch.yaml")
}
