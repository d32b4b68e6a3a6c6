//go:build cuda && cgo && linux && amd64

package cuda

import (
	"errors"
	"unsafe"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/plugins/cuda/internal/cublas"
	"github.com/gohal/gohal/plugins/cuda/internal/driver"
	"github.com/gohal/gohal/plugins/cuda/internal/kernels"
	"github.com/gohal/gohal/sdk"
)

// paceLaunches is how many launches a stream queues between looks at the device. The host takes
// a launch for progress, and can cancel only what is not queued, so it must not run far ahead.
const paceLaunches = 128

const faultsSize = int(unsafe.Sizeof(kernels.FaultRecord{}))

// queue is a CUDA stream with all that is its own.
type queue struct {
	*device
	stream      *driver.Stream
	stamp, pace *driver.Event
	staging     staging
	blas        *cublas.Handle
	held        cleanups

	faults    uint64 // the error record on the device
	mayFault  bool   // work since the last Sync may have written it
	idle      bool   // nothing was queued since the last wait
	capturing bool
	launches  int // since pace was recorded
}

var (
	_ kernels.Queue = (*queue)(nil)
	_ sdk.Recorder  = (*queue)(nil)
	_ sdk.Clock     = (*queue)(nil)
)

func (d *device) NewQueue() (sdk.Queue, error) {
	q := &queue{device: d}
	if err := q.start(); err != nil {
		return nil, errors.Join(err, q.held.run())
	}
	return q, nil
}

func (q *queue) start() (err error) {
	if q.stream, err = newStream(q.context, &q.held); err != nil {
		return err
	}
	if err := newEvents(q.context, &q.held, &q.stamp, &q.pace); err != nil {
		return err
	}
	if q.staging.memory, err = q.context.AllocPinned(stagingSize); err != nil {
		return err
	}
	q.held.add(func() error { return q.context.FreePinned(q.staging.memory) })
	if q.faults, err = q.allocate(faultsSize, &q.held); err != nil {
		return err
	}
	return q.stream.Zero(q.faults, faultsSize)
}

func newStream(context *driver.Context, held *cleanups) (*driver.Stream, error) {
	stream, err := context.NewStream()
	if err == nil {
		held.add(stream.Close)
	}
	return stream, err
}

func newEvents(context *driver.Context, held *cleanups, events ...**driver.Event) (err error) {
	for _, event := range events {
		if *event, err = context.NewEvent(); err != nil {
			return err
		}
		held.add((*event).Close)
	}
	return nil
}

// allocate returns device memory that lasts until held is run.
func (q *queue) allocate(size int, held *cleanups) (uint64, error) {
	memory, err := q.context.Alloc(size)
	if err == nil {
		held.add(func() error { return q.context.Free(memory) })
	}
	return memory, err
}

func (q *queue) Close() error {
	q.held.add(q.wait)
	return q.held.run()
}

func (q *queue) wait() error {
	if q.idle {
		return nil
	}
	err := q.stream.Sync()
	q.idle, q.launches, q.staging.used = err == nil, 0, 0
	return err
}

func (q *queue) Sync() error {
	if !q.mayFault {
		return q.wait()
	}
	var record kernels.FaultRecord
	if err := q.Download(unsafe.Slice((*byte)(unsafe.Pointer(&record)), faultsSize), sdk.Block{Addr: q.faults}); err != nil {
		return err
	}
	if q.mayFault = false; record.Count == 0 {
		return nil
	}
	q.idle = false
	if err := q.stream.Zero(q.faults, faultsSize); err != nil {
		return err
	}
	return hal.ErrInvalidArgument.Errorf("index %d is out of range for an axis of size %d (bad reads of indices: %d)",
		record.Index, record.Size, record.Count)
}

func (q *queue) Function(m kernels.Module, name string) (kernels.Function, error) {
	return q.function(m, name)
}

func (q *queue) Faults() uint64 {
	q.mayFault = true
	return q.faults
}

func (q *queue) Launch(f kernels.Function, blocks int, words []uint64) error {
	return q.launched(1, q.stream.Launch(uintptr(f), blocks, kernels.Threads, words))
}

// launched follows the queuing of kernels. Now and then it waits for those before the latest
// batch, which leaves the device that batch to work on.
func (q *queue) launched(count int, err error) error {
	q.idle, q.launches = false, q.launches+count
	if err != nil || q.capturing || q.launches < paceLaunches {
		return err
	}
	q.launches = 0
	if err := q.pace.Wait(); err != nil {
		return err
	}
	return q.pace.Record(q.stream)
}

// recording is a CUDA graph.
type recording struct {
	queue    *queue
	graph    driver.Graph
	launches int
	mayFault bool
}

func (q *queue) Record(work func() error) (sdk.Recording, error) {
	launches, mayFault := q.launches, q.mayFault
	q.capturing, q.launches, q.mayFault = true, 0, false
	graph, err := q.stream.Capture(work)
	r := &recording{q, graph, q.launches, q.mayFault}
	q.capturing, q.launches, q.mayFault = false, launches, mayFault
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *recording) Replay() error {
	q := r.queue
	q.mayFault = q.mayFault || r.mayFault
	return q.launched(r.launches, q.stream.Replay(r.graph))
}

func (r *recording) Close() { _ = r.queue.context.FreeGraph(r.graph) }
