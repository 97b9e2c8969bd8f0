// Package web serves health, metrics and read-only views of a host. It authenticates nobody.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/host"
)

// patience is how long a request waits for the loop.
const patience = 10 * time.Second

// Handler returns the endpoints. Standby reports whether the process waits for the Lease.
func Handler(h *host.Host, standby func() bool, metrics prometheus.Gatherer) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(func(ctx context.Context) error {
		if err := h.Ping(ctx); !errors.Is(err, host.ErrNotScheduling) {
			return err
		}
		return nil
	}))
	// A standby is ready, or a rolling update would wait for ever.
	mux.Handle("GET /readyz", probe(func(context.Context) error {
		if standby() || h.Ready() {
			return nil
		}
		return host.ErrNotScheduling
	}))
	mux.Handle("GET /api/queues", view(h.Queues))
	mux.Handle("GET /api/apps", view(h.Apps))
	mux.Handle("GET /api/reasons", view(h.Reasons))
	return http.TimeoutHandler(mux, patience, "the loop does not answer")
}

func probe(check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := check(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

func view[T any](read func(context.Context) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer, err := read(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(answer) // the client has gone
	}
}
