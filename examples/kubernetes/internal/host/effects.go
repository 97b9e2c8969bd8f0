package host

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/kube"
)

// An inbox is the only way into the loop. Posting never blocks.
type inbox struct {
	mu     sync.Mutex
	posted []func()
	filled chan struct{}
}

func (in *inbox) post(apply func()) {
	in.mu.Lock()
	in.posted = append(in.posted, apply)
	in.mu.Unlock()
	select {
	case in.filled <- struct{}{}:
	default:
	}
}

func (in *inbox) take() (posted []func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	posted, in.posted = in.posted, nil
	return posted
}

// into returns a handler that applies each change on the loop.
func into[T any](h *Host, apply func(object T, gone bool)) kube.Handler[T] {
	return func(object T, gone bool) { h.inbox.post(func() { apply(object, gone) }) }
}

// after runs a function on the loop when some time has passed.
func (h *Host) after(delay time.Duration, apply func()) {
	time.AfterFunc(delay, func() { h.inbox.post(apply) })
}

// effects has the lanes in which requests wait their turn. Words for users never hold up a binding.
type effects struct{ actions, statuses, events lane }

const (
	// actionSlots is how many bindings, evictions and the like are attempted at a time.
	actionSlots = 64
	// maxEvents is how many events may wait before more are dropped.
	maxEvents = 50_000
)

// startWrites opens the lanes that only a leader uses.
func (e *effects) startWrites(ctx context.Context) {
	e.actions.start(ctx, actionSlots)
	e.statuses.start(ctx, 8)
}

func (e *effects) startEvents(ctx context.Context) { e.events.start(ctx, 4) }

// A lane begins requests in order of arrival, and makes a fixed number of attempts at a time.
// A request gives up its slot between attempts, so those that keep failing do not hold up the rest.
type lane struct {
	mu      sync.Mutex
	filled  sync.Cond
	waiting []func(context.Context)
	// unfinished counts the requests that wait or have begun.
	unfinished atomic.Int64
}

func (l *lane) start(ctx context.Context, width int) {
	l.filled.L = &l.mu
	context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.filled.Broadcast()
	})
	slots := make(chan struct{}, width)
	take, give := func() { slots <- struct{}{} }, func() { <-slots }
	ctx = kube.WithPauses(ctx, give, take)
	go func() {
		for request := l.next(ctx); request != nil; request = l.next(ctx) {
			take()
			go func() {
				request(ctx)
				l.unfinished.Add(-1)
				give()
			}()
		}
	}()
}

func (l *lane) next(ctx context.Context) (request func(context.Context)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.waiting) == 0 && ctx.Err() == nil {
		l.filled.Wait()
	}
	if ctx.Err() == nil {
		request, l.waiting[0], l.waiting = l.waiting[0], nil, l.waiting[1:]
	}
	return request
}

func (l *lane) add(request func(context.Context)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unfinished.Add(1)
	l.waiting = append(l.waiting, request)
	l.filled.Signal()
}

// do makes a request outside the loop, and then calls done on it. The request
// may read API objects, which never change, and nothing else of the loop's.
func (h *Host) do(l *lane, kind string, request func(context.Context) error, done func(error)) {
	l.add(func(ctx context.Context) {
		err := request(ctx)
		if ctx.Err() == nil {
			h.metrics.request(kind, err)
			h.inbox.post(func() { done(err) })
		}
	})
}

func (h *Host) report(event kube.Event) {
	if h.effects.events.unfinished.Load() >= maxEvents {
		h.metrics.droppedEvents.Inc()
		return
	}
	h.effects.events.add(func(ctx context.Context) {
		err := h.client.Report(ctx, event)
		if h.metrics.request("event", err); err != nil && ctx.Err() == nil {
			slog.Warn("cannot write an event", "namespace", event.About.Namespace, "name", event.About.Name, "error", err)
		}
	})
}

func (h *Host) warn(pod *v1.Pod, reason, message string) {
	h.report(kube.Event{About: kube.About(pod), Warning: true, Reason: reason, Message: message})
}
