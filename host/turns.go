package host

import (
	"context"
	"sync/atomic"
	"time"
)

// Waking a goroutine between one run and the next leaves the device idle for some microseconds.
// Where that matters, runs are queued on the device ahead of their turn. Slower ones are not,
// since a run that is still on the host survives the loss of the device.
const (
	maxAhead = 64
	quickGap = 250 * time.Microsecond
)

// turns hands out the right to run a model, in order of arrival.
type turns struct {
	running chan struct{}
	ahead   chan struct{} // nil if runs may never be queued ahead

	// While some runs wait: when the last one ended, and the usual time from one end to the next.
	lastEnd, gap atomic.Int64
	epoch        time.Time
}

// turn is the channel in which a run holds a place.
type turn chan struct{}

func newTurns(running int, mayQueueAhead bool) *turns {
	t := &turns{running: make(chan struct{}, running), epoch: time.Now()}
	if mayQueueAhead {
		t.ahead = make(chan struct{}, maxAhead)
	}
	t.gap.Store(int64(2 * quickGap))
	return t
}

func (t *turns) take(ctx context.Context) (turn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case t.running <- struct{}{}:
		return t.running, nil
	default:
	}
	var ahead chan struct{}
	if time.Duration(t.gap.Load()) < quickGap {
		ahead = t.ahead
	}
	select {
	case t.running <- struct{}{}:
		return t.running, nil
	case ahead <- struct{}{}:
		return ahead, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// give ends a turn; admitted counts the runs that have one or wait for one.
func (t *turns) give(held turn, admitted int) {
	if <-held; t.ahead != nil && admitted > cap(t.running) {
		const memory = 16 // runs
		now := int64(time.Since(t.epoch))
		gap, usual := min(now-t.lastEnd.Swap(now), int64(4*quickGap)), t.gap.Load()
		t.gap.Store(usual + (gap-usual)/memory)
	}
}

func (t *turns) taken() int { return len(t.running) + len(t.ahead) }
