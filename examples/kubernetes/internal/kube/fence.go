package kube

import (
	"errors"
	"net/http"
	"sync/atomic"
	"time"
)

var errFenced = errors.New("the lease was not renewed in time")

// A fence stops the writes of a leader that has not renewed its Lease. A process that
// was paused would otherwise act on its old state until its elector had timed out.
type fence struct {
	// closesAt is nil until the Lease is won, and without an election.
	closesAt atomic.Pointer[time.Time]
}

func (f *fence) around(next http.RoundTripper) http.RoundTripper { return fenced{f, next} }

type fenced struct {
	*fence
	next http.RoundTripper
}

func (f fenced) RoundTrip(request *http.Request) (*http.Response, error) {
	if end := f.closesAt.Load(); request.Method == http.MethodGet || end == nil || time.Now().Before(*end) {
		return f.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close() // a RoundTripper must, even if it fails
	}
	return nil, errFenced
}
