package kube

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// ErrLeaseLost says that another instance may be leading.
var ErrLeaseLost = errors.New("the lease was lost")

// Lead waits for the Lease that has the scheduler's name, and then calls run until that fails or the Lease is lost.
// The Lease is left to expire and not handed over, so that the last requests of this instance land before the next lists pods.
func (c *Client) Lead(ctx context.Context, namespace string, duration time.Duration, run func(context.Context) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: c.scheduler},
			Client:     c.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: c.instance},
		},
		LeaseDuration: duration,
		RenewDeadline: duration * 2 / 3,
		RetryPeriod:   duration * 2 / 15,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) {
				if err := run(ctx); ctx.Err() == nil {
					stop(err)
				}
			},
			OnStoppedLeading: func() { stop(ErrLeaseLost) },
		},
	})
	if err != nil {
		return err
	}
	elector.Run(ctx)
	return context.Cause(ctx)
}
