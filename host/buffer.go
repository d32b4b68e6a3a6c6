package host

import (
	"context"
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/host/internal/window"
)

// buffer is device memory. It does not refer to the tensor that owns it, so that the garbage
// collector can tell when that is forgotten.
type buffer struct {
	session *session
	id      hal.BufferID
	size    int
	owner   weak.Pointer[Tensor]
	access  atomic.Pointer[access]
	closed  atomic.Bool

	mu        sync.Mutex
	borrowers int
	freed     bool
	window    *window.Window // of a host buffer
}

// close frees the buffer, after the work that is queued on it.
func (b *buffer) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed.Store(true)
	b.freeIfDue()
}

func (b *buffer) giveBack() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.borrowers--
	b.freeIfDue()
}

func (b *buffer) freeIfDue() {
	if b.freed || !b.closed.Load() || b.borrowers > 0 {
		return
	}
	if w := b.window; w != nil {
		w.Detach()
		b.window, b.borrowers = nil, 1
		go b.closeWindow(w)
		return
	}
	b.freed = true
	s, a := b.session, b.access.Load()
	defer b.access.Store(&nobody)
	defer s.ledger.remove(b)
	if s.ended() != nil || a.writer != nil && b.freeOn(a.writer) || slices.ContainsFunc(a.readers, b.freeOn) {
		return
	}
	if l, err := s.lane(s.ctx); err == nil {
		b.freeOn(l.queue)
		l.release()
	}
}

// closeWindow waits for the queued work, whose memory the window may be part of.
func (b *buffer) closeWindow(w *window.Window) {
	s, a := b.session, b.access.Load()
	_ = s.drain(s.ctx, append([]*queue{a.writer}, a.readers...)) // fails only if the session ends
	w.Close()
	s.windows.Delete(w)
	b.giveBack()
}

// freeOn reports false if the queue is closed. On a lost device it is quiet.
func (b *buffer) freeOn(q *queue) bool {
	if q.drained.Load() || q.acquireLocked(b, true) != nil {
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	b.access.Store(&nobody)
	_ = b.session.explain(q.raw.Free(b.id))
	b.session.ledger.noteFree(q)
	return true
}

// ledger lists a session's buffers. The garbage collector does not feel device memory, so the
// ledger runs it when that grows.
type ledger struct {
	lastID atomic.Uint64

	mu        sync.Mutex
	buffers   map[*buffer]bool
	freeing   map[*queue]bool // those that may have frees queued
	bytes     int
	capacity  int
	collectAt int
}

// minGrowth is the bytes by which buffers may always grow before forgotten ones are looked for,
// unless the device is small.
const minGrowth = 256 << 20

func (l *ledger) init(limits ...int) {
	l.buffers, l.freeing, l.capacity = map[*buffer]bool{}, map[*queue]bool{}, math.MaxInt
	for _, limit := range limits {
		if limit > 0 {
			l.capacity = min(l.capacity, limit)
		}
	}
	l.pace(0)
}

func (l *ledger) pace(bytes int) {
	l.collectAt = bytes + min(max(bytes, minGrowth), (l.capacity-bytes)/4)
}

func (l *ledger) newID() hal.BufferID { return hal.BufferID(l.lastID.Add(1)) }

// makeRoom is called before a buffer is added.
func (l *ledger) makeRoom(size int) {
	l.mu.Lock()
	due := l.bytes+size > l.collectAt
	l.mu.Unlock()
	if due {
		l.collect()
		l.mu.Lock()
		l.pace(l.bytes + min(size, l.capacity-l.bytes))
		l.mu.Unlock()
	}
}

// collect frees the buffers of forgotten tensors now.
func (l *ledger) collect() {
	buffers := l.list()
	if len(buffers) == 0 {
		return
	}
	runtime.GC()
	for _, b := range buffers {
		if b.owner.Value() == nil {
			b.close()
		}
	}
}

func (l *ledger) list() []*buffer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.buffers))
}

func (l *ledger) add(b *buffer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.buffers[b], l.bytes = true, l.bytes+b.size
}

func (l *ledger) remove(b *buffer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.buffers, b)
	l.bytes -= b.size
}

func (l *ledger) noteFree(q *queue) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.freeing[q] {
		maps.DeleteFunc(l.freeing, func(old *queue, _ bool) bool { return old.drained.Load() })
		l.freeing[q] = true
	}
}

// awaitFrees waits until the buffers that have been closed are free.
func (s *session) awaitFrees(ctx context.Context) error {
	s.ledger.mu.Lock()
	queues := slices.Collect(maps.Keys(s.ledger.freeing))
	s.ledger.mu.Unlock()
	return s.drain(ctx, queues)
}

// drain waits for the work that the queues have now, and leaves their error records alone.
func (s *session) drain(ctx context.Context, queues []*queue) error {
	for _, q := range queues {
		if q == nil {
			continue
		}
		event, err := q.record()
		if err == nil {
			err = s.handle.Wait(ctx, event)
		}
		if err != nil {
			return s.explain(err)
		}
	}
	return nil
}
