package compute

import (
	"sync/atomic"
	"time"
)

const (
	// pollTime spans the gaps between a model's operators and between runs, where a sleep would
	// cost tens of microseconds.
	pollTime = 500 * time.Microsecond
	// holdTime is how long a thread keeps its core while a loop is ending. On a busy machine a yield
	// can lose the core for milliseconds.
	holdTime = 30 * time.Microsecond
	// pollsPerYield makes the looks between two yields take about as long as one yield.
	pollsPerYield = 512
)

// sleeper lets one thread wait for a condition that others bring about.
type sleeper struct {
	asleep atomic.Bool
	bell   chan struct{}
}

func newBell() chan struct{} { return make(chan struct{}, 1) }

// await polls until ready holds, giving the core to any thread that wants it, and then sleeps.
func (s *sleeper) await(looping *atomic.Bool, ready func() bool) {
	var start time.Time
	for {
		for range pollsPerYield {
			if ready() {
				return
			}
		}
		switch {
		case start.IsZero():
			start = time.Now()
		case time.Since(start) < holdTime && looping.Load():
		case time.Since(start) < pollTime:
			yield()
		default:
			s.asleep.Store(true)
			// Whoever clears the flag decides: if a waker did, its ring must be taken.
			if !ready() || !s.asleep.CompareAndSwap(true, false) {
				<-s.bell
			}
			start = time.Time{}
		}
	}
}

// wake is called after making the condition true.
func (s *sleeper) wake() {
	if s.asleep.Load() && s.asleep.CompareAndSwap(true, false) {
		s.bell <- struct{}{}
	}
}
