package testcluster

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

var listening = regexp.MustCompile(`msg=listening address=(\S+) https=\w+\n`)

// RunScheduler starts Berth's scheduler, and returns the loopback address on which it listens.
func (c *Cluster) RunScheduler(ctx context.Context, program, kubeconfig string, args ...string) (p *Process, address string, err error) {
	if p, err = c.Run(program, append([]string{"-kubeconfig=" + kubeconfig, "-listen=127.0.0.1:0"}, args...)...); err != nil {
		return nil, "", err
	}
	err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		if found := listening.FindStringSubmatch(p.Output()); found != nil {
			address = found[1]
		} else if p.Exited() {
			return false, fmt.Errorf("the scheduler has exited: %s", p.Output())
		}
		return address != "", nil
	})
	if err != nil {
		p.Kill()
	}
	return p, address, err
}

// RunControllers starts some of Kubernetes' controllers. Each has its own service account, as on a real cluster.
func (c *Cluster) RunControllers(names ...string) (*Process, error) {
	program, err := Program("kube-controller-manager")
	if err != nil {
		return nil, err
	}
	return c.Run(program, "--kubeconfig="+c.Kubeconfig, "--controllers="+strings.Join(names, ","), "--use-service-account-credentials",
		"--leader-elect=false", "--bind-address=127.0.0.1", "--secure-port=0")
}
