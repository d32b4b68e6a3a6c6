//go:build cuda && cgo && linux && amd64

package cuda

import (
	"sync"
	"time"

	"github.com/gohal/gohal/plugins/cuda/internal/driver"
)

// clock gives a device's streams one time. The driver measures between events in float32
// milliseconds, which grow coarse, so the event that it measures from is renewed.
type clock struct {
	mu          sync.RWMutex
	stream      *driver.Stream // has no other work
	base, spare *driver.Event
	at          time.Duration // of base
	renewed     time.Time
}

const clockRenewal = time.Second // over which float32 is good to 60 ns

func (c *clock) start(context *driver.Context, held *cleanups) (err error) {
	if c.stream, err = newStream(context, held); err != nil {
		return err
	}
	if err := newEvents(context, held, &c.base, &c.spare); err != nil {
		return err
	}
	c.renewed = time.Now()
	_, err = c.read(c.base, c.stream)
	return err
}

// read waits for a stream's work so far, and returns the time at which that was done.
func (c *clock) read(event *driver.Event, stream *driver.Stream) (time.Duration, error) {
	if err := event.Record(stream); err != nil {
		return 0, err
	}
	if err := event.Wait(); err != nil {
		return 0, err
	}
	elapsed, err := event.Since(c.base)
	return c.at + elapsed, err
}

// renew does nothing while another stream is reading.
func (c *clock) renew() error {
	if !c.mu.TryLock() {
		return nil
	}
	defer c.mu.Unlock()
	if time.Since(c.renewed) < clockRenewal {
		return nil
	}
	at, err := c.read(c.spare, c.stream)
	if err == nil {
		c.base, c.spare, c.at, c.renewed = c.spare, c.base, at, time.Now()
	}
	return err
}

func (q *queue) Now() (time.Duration, error) {
	if err := q.clock.renew(); err != nil {
		return 0, err
	}
	q.clock.mu.RLock()
	defer q.clock.mu.RUnlock()
	return q.clock.read(q.stamp, q.stream)
}

// Resume has nothing to do, because real time has passed.
func (q *queue) Resume(time.Duration) {}
