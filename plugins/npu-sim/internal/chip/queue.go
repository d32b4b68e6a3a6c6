package chip

import (
	"encoding/binary"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/plugins/npu-sim/internal/timing"
	"github.com/gohal/gohal/sdk"
)

// Queue is one stream's place on the chip. It does work at once, and books the modelled time.
type Queue struct {
	chip  *Chip
	clock timing.Clock

	last timing.Cost
	note string
}

var (
	_ sdk.VirtualClock = (*Queue)(nil)
	_ sdk.Annotator    = (*Queue)(nil)
)

// Launch is called before the cores run a kernel or a graph. The note is for traces.
func (q *Queue) Launch(cost timing.Cost, note string) error {
	q.book(timing.Cores, timing.Launch(q.chip.Profile).Then(cost), note)
	return q.chip.faults.Launch()
}

func (q *Queue) book(engine timing.Engine, cost timing.Cost, note string) {
	q.last, q.note = cost, note
	q.clock.Book(engine, cost.Time)
}

func (q *Queue) transfer(engine timing.Engine, dst, src []byte) error {
	stall := timing.Stall(q.chip.faults.Transfer(q.chip.progress))
	q.book(engine, stall.Then(timing.Transfer(q.chip.Profile, copy(dst, src))), "")
	return nil
}

// Upload copies from the host.
func (q *Queue) Upload(dst sdk.Block, src []byte) error {
	return q.transfer(timing.Inbound, dst.Bytes, src)
}

// Download copies to the host.
func (q *Queue) Download(dst []byte, src sdk.Block) error {
	return q.transfer(timing.Outbound, dst, src.Bytes)
}

// Sync has nothing to wait for.
func (q *Queue) Sync() error { return nil }

// Close has nothing to free.
func (q *Queue) Close() error { return nil }

// Now returns the modelled time.
func (q *Queue) Now() (time.Duration, error) { return q.clock.Now(), nil }

// Resume holds the queue until a modelled time.
func (q *Queue) Resume(at time.Duration) { q.clock.Resume(at) }

// Awaited lets modelled time pass on the host.
func (q *Queue) Awaited() { q.clock.Awaited() }

// Stamp stores the modelled time.
func (q *Queue) Stamp(dst sdk.Block) {
	binary.LittleEndian.PutUint64(dst.Bytes, uint64(q.clock.Now()))
}

// Annotate describes the last work.
func (q *Queue) Annotate(span *hal.Span) {
	span.Modelled, span.Detail = q.last.Time, q.last.String()+q.note
}
