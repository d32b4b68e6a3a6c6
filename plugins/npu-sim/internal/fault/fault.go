// Package fault makes a simulated device fail on request.
package fault

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/gohal/gohal/hal"
)

// Kind is a way to fail.
type Kind string

// The kinds.
const (
	None         Kind = "none"
	Crash        Kind = "crash"         // at a launch, the process exits
	Hang         Kind = "hang"          // at a launch, the device stops for good
	Poison       Kind = "poison"        // at a launch, the device is lost
	OutOfMemory  Kind = "out-of-memory" // an allocation fails
	SlowTransfer Kind = "slow-transfer" // a copy to or from the host stalls
)

// Names lists the kinds.
func Names() (names []string) {
	for _, kind := range []Kind{None, Crash, Hang, Poison, OutOfMemory, SlowTransfer} {
		names = append(names, string(kind))
	}
	return names
}

const crashStatus = 70

// Plan says which fault strikes, and when. It counts the occasions that its kind can strike on.
type Plan struct {
	Kind  Kind
	After int           // so many pass first
	OneIn int           // of the later ones
	Seed  uint64        // 0 for any
	Delay time.Duration // of a slow transfer
}

// Injector carries out a plan on one open device. It is safe for concurrent use.
type Injector struct {
	plan Plan

	mu     sync.Mutex
	seen   int
	random *rand.Rand
}

// New returns an injector that has counted nothing yet.
func New(plan Plan) *Injector {
	return &Injector{plan: plan, random: rand.New(rand.NewPCG(cmp.Or(plan.Seed, rand.Uint64()), 0))}
}

// strikes counts one occasion for a kind, and reports whether the fault happens on it.
func (f *Injector) strikes(kind Kind) bool {
	if kind != f.plan.Kind {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seen++
	struck := f.seen > f.plan.After && f.random.IntN(f.plan.OneIn) == 0
	for struck && kind == Hang {
		time.Sleep(time.Hour) // with the lock held, so that every other stream stops too
	}
	return struck
}

// Launch is called before a kernel or a whole graph runs.
func (f *Injector) Launch() error {
	switch {
	case f.strikes(Crash):
		fmt.Fprintln(os.Stderr, "npu-sim: crashing, as the option fault asks")
		os.Exit(crashStatus)
	case f.strikes(Hang), f.strikes(Poison):
		return hal.ErrDeviceLost.Errorf("the device is poisoned, as the option npu-sim.fault asks")
	}
	return nil
}

// Alloc is called before device memory is allocated.
func (f *Injector) Alloc() error {
	if f.strikes(OutOfMemory) {
		return hal.ErrOutOfMemory.Errorf("the allocation failed, as the option npu-sim.fault asks")
	}
	return nil
}

// Transfer is called before a copy, and returns how long it stalled. It calls progress meanwhile,
// since slow is not hung.
func (f *Injector) Transfer(progress func()) time.Duration {
	if !f.strikes(SlowTransfer) {
		return 0
	}
	const step = 20 * time.Millisecond
	for left := f.plan.Delay; left > 0; left -= step {
		time.Sleep(min(left, step))
		progress()
	}
	return f.plan.Delay
}
