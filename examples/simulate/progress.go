package main

import (
	"fmt"
	"io"
	"time"

	"github.com/berth-scheduler/berth/examples/simulate/engine"
	"github.com/berth-scheduler/berth/examples/simulate/internal/text"
)

// progress keeps one line of a terminal up to date. A short run never shows it.
type progress struct {
	w           io.Writer
	clock       func() time.Time
	noun        string
	done, total int
	next        time.Time
	shown       bool
}

const (
	progressDelay    = 500 * time.Millisecond
	progressInterval = 100 * time.Millisecond
	clearLine        = "\r\x1b[K"
)

func newProgress(w io.Writer, total int, noun string, clock func() time.Time) *progress {
	return &progress{w: w, clock: clock, noun: noun, total: total, next: clock().Add(progressDelay)}
}

func (p *progress) observeRun(e engine.Event) {
	switch e.Kind {
	case engine.Finish, engine.Fail, engine.Reject, engine.Cancel:
		p.done++
	}
	if p.due() {
		fmt.Fprintf(p.w, "%s%d of %d %s, at %s", clearLine, p.done, p.total, p.noun, text.Span(e.T))
	}
}

func (p *progress) observePack(engine.Event) {
	if p.done++; p.due() {
		fmt.Fprintf(p.w, "%s%d of %d %s", clearLine, p.done, p.total, p.noun)
	}
}

func (p *progress) due() bool {
	now := p.clock()
	if now.Before(p.next) {
		return false
	}
	p.next, p.shown = now.Add(progressInterval), true
	return true
}

func (p *progress) erase() {
	if p.shown {
		fmt.Fprint(p.w, clearLine)
	}
}
