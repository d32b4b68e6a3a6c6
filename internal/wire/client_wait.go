package wire

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/internal/wire/ring"
)

// waits is the goroutines that wait for a stream's counter. One may poll it for a while; the others
// sleep on channels, so that they hold no thread and can heed their contexts.
type waits struct {
	seen atomic.Uint64 // the counter, checked

	polling sync.Mutex
	poller  ring.Poller

	sleepMu  sync.Mutex
	sleepers []sleeper // by position
	asleep   atomic.Int32
}

type sleeper struct {
	position uint64
	wake     chan struct{}
}

var wakeChannels = sync.Pool{New: func() any { return make(chan struct{}, 1) }}

// refresh reads the plugin's counter and returns the last sound value.
func (s *stream) refresh() uint64 {
	seen := s.seen.Load()
	done := s.carrier.done()
	if done == seen {
		return seen
	}
	if done < seen || done > s.written.Load() {
		s.device.client.Kill(violation("a stream's counter went from %d to %d", seen, done))
		return seen
	}
	for seen < done && !s.seen.CompareAndSwap(seen, done) {
		seen = s.seen.Load()
	}
	return done
}

// await returns once the commands up to position are done.
func (s *stream) await(ctx context.Context, position uint64) error {
	if s.refresh() >= position {
		return nil
	}
	// Behind other waiters, or with no shared counter, polling would only burn a core.
	if s.device.shared == nil || s.asleep.Load() > 0 || !s.polling.TryLock() {
		return s.sleep(ctx, position)
	}
	defer s.polling.Unlock()
	if s.poller.Poll(func() bool { return s.refresh() >= position }) {
		return nil
	}
	defer s.poller.Woke()
	return s.sleep(ctx, position)
}

func (s *stream) sleep(ctx context.Context, position uint64) (err error) {
	wake := wakeChannels.Get().(chan struct{})
	defer wakeChannels.Put(wake)
	s.sleepMu.Lock()
	i, _ := slices.BinarySearchFunc(s.sleepers, position, func(o sleeper, p uint64) int { return cmp.Compare(o.position, p) })
	s.sleepers = slices.Insert(s.sleepers, i, sleeper{position, wake})
	s.wakeSleepers()
	s.sleepMu.Unlock()
	select {
	case <-wake:
		return nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-s.device.life.Done():
		err = s.device.err()
	}
	s.sleepMu.Lock()
	defer s.sleepMu.Unlock()
	s.sleepers = slices.DeleteFunc(s.sleepers, func(o sleeper) bool { return o.wake == wake })
	s.asleep.Store(int32(len(s.sleepers)))
	select {
	case <-wake:
		return nil
	default:
		return err
	}
}

// notify is called when the counter may have moved.
func (s *stream) notify() {
	s.sleepMu.Lock()
	defer s.sleepMu.Unlock()
	s.wakeSleepers()
}

// wakeSleepers wakes those whose commands are done, and asks the plugin to ring for the next. It
// looks at the counter after asking, so that either this look or the plugin sees the other's write.
func (s *stream) wakeSleepers() {
	for asked := false; len(s.sleepers) > 0; asked = true {
		done, n := s.refresh(), 0
		for ; n < len(s.sleepers) && s.sleepers[n].position <= done; n++ {
			s.sleepers[n].wake <- struct{}{}
		}
		s.sleepers = slices.Delete(s.sleepers, 0, n)
		if len(s.sleepers) == 0 || asked && n == 0 {
			break
		}
		s.carrier.wakeAt(s.sleepers[0].position)
	}
	s.asleep.Store(int32(len(s.sleepers)))
}
