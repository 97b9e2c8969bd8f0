package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/berth-scheduler/berth"
)

var (
	waitingTasks = prometheus.NewDesc("berth_waiting_tasks", "Tasks that wait in a queue or beneath it.", []string{"queue"}, nil)
	oldestWait   = prometheus.NewDesc("berth_oldest_wait_seconds", "How long the first of those tasks has waited.", []string{"queue"}, nil)
	runsEnded    = prometheus.NewDesc("berth_runs_ended_total", "Runs that have ended.", []string{"cause"}, nil)
)

// figures asks the Scheduler at each scrape, which any goroutine may do.
type figures struct{ scheduler *berth.Scheduler }

func (f figures) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(f, out) }

func (f figures) Collect(out chan<- prometheus.Metric) {
	for _, q := range f.scheduler.QueueStats(time.Now()) {
		out <- prometheus.MustNewConstMetric(waitingTasks, prometheus.GaugeValue, float64(q.Pending), q.Queue)
		out <- prometheus.MustNewConstMetric(oldestWait, prometheus.GaugeValue, q.OldestWait.Seconds(), q.Queue)
	}
	for cause, count := range f.scheduler.Stats().EndsBy.All() {
		out <- prometheus.MustNewConstMetric(runsEnded, prometheus.CounterValue, float64(count), cause.String())
	}
}

func newWaitHistogram() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "berth_start_wait_seconds",
		Help:    "How long tasks had waited when they started.",
		Buckets: prometheus.ExponentialBuckets(0.01, 4, 12), // up to half a day
	}, []string{"queue"})
}

// serveMetrics serves on loopback until the process ends.
func serveMetrics(port int, collectors ...prometheus.Collector) (url string, err error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return "", err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors...)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() { log.Fatal(server.Serve(listener)) }()
	return fmt.Sprintf("http://%s/metrics", listener.Addr()), nil
}
