// Berth-scheduler is a Kubernetes scheduler with queues, gangs and preemption.
// It takes jobs that were written for Apache YuniKorn. See docs/kubernetes.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/host"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/kube"
	"github.com/berth-scheduler/berth/examples/kubernetes/internal/web"
)

func main() {
	o, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	klog.SetSlogLogger(slog.Default())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, o)
	asked := ctx.Err() != nil
	if stop(); !asked {
		slog.Error("stopping", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	config, err := kube.Config(o.kubeconfig)
	if err != nil {
		return fmt.Errorf("finding the cluster (see -kubeconfig): %w", err)
	}
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	instance := hostname + "_" + rand.String(8)
	client, err := kube.NewClient(config, o.SchedulerName, instance)
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	h := host.New(client, o.Config, registry)

	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return err
	}
	var leading atomic.Bool
	server := &http.Server{Handler: web.Handler(h, func() bool { return o.leaderElect && !leading.Load() }, registry), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // if it stops, the liveness probe fails
	slog.Info("listening", "address", listener.Addr().String())

	if !o.leaderElect {
		return h.Run(ctx)
	}
	return client.Lead(ctx, o.leaseNamespace, o.leaseDuration, func(ctx context.Context) error {
		leading.Store(true)
		return h.Run(ctx)
	})
}
