package timing

import (
	"sync"
	"time"
)

// Engine is a part of the chip that does one thing at a time. Different engines overlap.
type Engine int

// The engines.
const (
	Cores Engine = iota
	Inbound
	Outbound
	engines
)

// Schedule is one device's modelled time. Its streams share it, and book engines in the order in
// which the simulator reaches their work.
type Schedule struct {
	mu   sync.Mutex
	free [engines]time.Duration
	host time.Duration // the latest time that the host has waited for
}

// Clock is one stream's place in a schedule.
type Clock struct {
	Schedule *Schedule

	now     time.Duration
	running bool // it has had work since the host last waited for it
}

// Now returns the time at which the stream's work so far is done.
func (c *Clock) Now() time.Duration {
	if !c.running {
		// New work cannot start before the host gave it.
		c.Schedule.mu.Lock()
		defer c.Schedule.mu.Unlock()
		c.now, c.running = max(c.now, c.Schedule.host), true
	}
	return c.now
}

// Book gives the stream an engine, as soon as both are free.
func (c *Clock) Book(engine Engine, d time.Duration) {
	ready, s := c.Now(), c.Schedule
	s.mu.Lock()
	defer s.mu.Unlock()
	c.now = max(ready, s.free[engine]) + d
	s.free[engine] = c.now
}

// Resume holds the stream until another has reached a time.
func (c *Clock) Resume(at time.Duration) { c.now = max(c.Now(), at) }

// Awaited says that the host has waited for the stream's work so far.
func (c *Clock) Awaited() {
	c.Schedule.mu.Lock()
	defer c.Schedule.mu.Unlock()
	c.Schedule.host, c.running = max(c.Schedule.host, c.now), false
}
