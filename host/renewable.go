package host

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// renewable holds something that is made when it is first needed, and again once it has ended: a
// plugin process, an open device, a compiled program. Callers share one attempt, which runs on its
// own, so that one who gives up does not spoil it for the others.
type renewable[T interface{ ended() error }] struct {
	create func() (T, error)

	made    atomic.Pointer[attempt[T]] // the latest that succeeded
	mu      sync.Mutex
	pending *attempt[T]
}

type attempt[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// latest returns what was made last, even if it has ended, or else the zero value.
func (r *renewable[T]) latest() (value T) {
	if made := r.made.Load(); made != nil {
		value = made.value
	}
	return value
}

// live returns what was made, if it has not ended.
func (r *renewable[T]) live() (value T, ok bool) {
	if made := r.made.Load(); made != nil && made.value.ended() == nil {
		return made.value, true
	}
	return value, false
}

func (r *renewable[T]) get(ctx context.Context) (T, error) {
	if value, ok := r.live(); ok {
		return value, nil
	}
	r.mu.Lock()
	value, ok := r.live()
	if !ok && r.pending == nil {
		r.pending = &attempt[T]{done: make(chan struct{})}
		go r.try(r.pending)
	}
	a := r.pending
	r.mu.Unlock()
	if ok {
		return value, nil
	}
	select {
	case <-a.done:
		return a.value, a.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (r *renewable[T]) try(a *attempt[T]) {
	a.value, a.err = r.create()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending = nil; a.err == nil {
		r.made.Store(a)
	}
	close(a.done)
}

// settle waits for an attempt that is under way.
func (r *renewable[T]) settle(ctx context.Context) {
	r.mu.Lock()
	a := r.pending
	r.mu.Unlock()
	if a != nil {
		select {
		case <-a.done:
		case <-ctx.Done():
		}
	}
}

// backOff returns the pause after a number of failures in a row. The first costs none.
func backOff(failures int) time.Duration {
	const first, longest = 10 * time.Millisecond, 5 * time.Second
	if failures < 2 {
		return 0
	}
	return min(first<<min(failures-2, 16), longest)
}
