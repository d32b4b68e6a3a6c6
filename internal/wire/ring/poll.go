package ring

import (
	"runtime"
	"time"
)

const (
	// spinChecks come before the first system call: about a microsecond's worth.
	spinChecks = 400
	// pollTime is several times what it costs to sleep and be woken.
	pollTime = 250 * time.Microsecond
	// briefPollTime replaces it while the waits outlast pollTime anyway.
	briefPollTime = 5 * time.Microsecond
)

// Poller waits a bounded time for something that another process is about to
// do. It is for one goroutine at a time, and ready to use when zero.
type Poller struct {
	began time.Time
	long  int // waits in a row that polling would not have caught
}

// Poll reports whether ready became true soon. If not, the caller sleeps by its
// own means, and calls Woke afterwards.
func (p *Poller) Poll(ready func() bool) bool {
	if runtime.NumCPU() > 1 {
		for range spinChecks {
			if ready() {
				return true
			}
		}
	}
	limit := pollTime
	if p.long > 1 {
		limit = briefPollTime
	}
	for p.began = time.Now(); time.Since(p.began) < limit; {
		yield() // the core may be wanted by the very thread that we wait for
		if ready() {
			p.Woke()
			return true
		}
	}
	return false
}

// Woke tells the poller that the wait is over, so that it learns how long waits last.
func (p *Poller) Woke() {
	if time.Since(p.began) > pollTime {
		p.long++
	} else {
		p.long = 0
	}
}
