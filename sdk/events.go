package sdk

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/hal"
)

// eventCounter counts the events that a stream has reached.
type eventCounter struct {
	reached atomic.Uint64

	mu      sync.Mutex
	changed chan struct{} // made by whoever waits first
	times   [64]time.Duration
}

// advance reaches the events up to count; at is the device's own clock, if it has one.
func (c *eventCounter) advance(count uint64, at time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if count != math.MaxUint64 {
		c.times[count%uint64(len(c.times))] = at
	}
	c.reached.Store(count)
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// poll returns the time of an event that is reached, or else a channel to wait on. For an event
// long past, it is the time of a later one.
func (c *eventCounter) poll(count uint64) (time.Duration, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reached.Load() >= count {
		return c.times[count%uint64(len(c.times))], nil
	}
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return 0, c.changed
}

// counterOf returns the counter of an event's stream, or nil if that is closed.
func (h *handle) counterOf(event hal.Event) (*eventCounter, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if s := h.streams[event.Stream]; s != nil {
		return &s.events, nil
	}
	if event.Stream > h.lastStream {
		return nil, hal.ErrInvalidArgument.Errorf("the event is of stream %d, which does not exist", event.Stream)
	}
	return nil, nil
}

func (h *handle) Reached(event hal.Event) bool {
	counter, err := h.counterOf(event)
	return err == nil && (counter == nil || counter.reached.Load() >= event.Count)
}

func (h *handle) Wait(ctx context.Context, event hal.Event) error {
	_, err := h.await(ctx, event)
	return err
}

func (h *handle) await(ctx context.Context, event hal.Event) (time.Duration, error) {
	counter, err := h.counterOf(event)
	if counter == nil || err != nil {
		return 0, err
	}
	for {
		at, changed := counter.poll(event.Count)
		if changed == nil {
			return at, h.usable()
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-h.ending:
			return 0, h.usable()
		}
	}
}
