package conformance_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/conformance"
)

type wrappedBackend struct {
	hal.Backend
	wrap func(hal.DeviceHandle) hal.DeviceHandle
}

func (b wrappedBackend) Open(ctx context.Context, index int, config hal.DeviceConfig) (hal.DeviceHandle, error) {
	device, err := b.Backend.Open(ctx, index, config)
	if err != nil {
		return nil, err
	}
	return b.wrap(device), nil
}

// withHandle wraps a device whose large launches are slow, so that a race is lost for sure.
func withHandle(wrap func(hal.DeviceHandle) hal.DeviceHandle) hal.Backend {
	return wrappedBackend{withKernel(op.Relu, sdk.Kernel{Run: func(c *sdk.Call) error {
		if c.Out[0].Len() > 10_000 {
			time.Sleep(time.Millisecond)
		}
		return reluOver(0)(c)
	}}), wrap}
}

type wrappedStreams struct {
	hal.DeviceHandle
	wrap func(hal.Stream) hal.Stream
}

func (d wrappedStreams) NewStream(ctx context.Context, config hal.StreamConfig) (hal.Stream, error) {
	stream, err := d.DeviceHandle.NewStream(ctx, config)
	if err != nil {
		return nil, err
	}
	return d.wrap(stream), nil
}

type stream = struct{ hal.Stream }

func withStream[S interface {
	~struct{ hal.Stream }
	hal.Stream
}]() hal.Backend {
	return withHandle(func(d hal.DeviceHandle) hal.DeviceHandle {
		return wrappedStreams{d, func(s hal.Stream) hal.Stream { return S{s} }}
	})
}

type (
	ignoresAfter  stream
	neverFrees    stream
	dropsErrors   stream
	ignoresOffset stream
	ignoresCancel stream
	sharesResults stream
	dropsLaunches stream
)

func (ignoresAfter) After(hal.Event) error { return nil }

func (neverFrees) Free(hal.BufferID) error { return nil }

func (s dropsErrors) Sync(ctx context.Context) error {
	_ = s.Stream.Sync(ctx)
	return nil
}

func (s ignoresOffset) Upload(ctx context.Context, dst hal.BufferID, _ int, src []byte) error {
	return s.Stream.Upload(ctx, dst, 0, src)
}

func (s ignoresCancel) Run(ctx context.Context, run *hal.Run) ([]hal.Result, error) {
	return s.Stream.Run(context.WithoutCancel(ctx), run)
}

var sharedResults = tensor.AlignedBytes(4096)

func (s sharesResults) Run(ctx context.Context, run *hal.Run) ([]hal.Result, error) {
	run.Memory = func(size int) ([]byte, error) { return sharedResults[:size], nil }
	return s.Stream.Run(ctx, run)
}

// Launch loses a command where a ring of 4096 would wrap.
func (s dropsLaunches) Launch(o *op.Op, in, out []hal.View) error {
	if out[0].Offset == 4096 {
		return nil
	}
	return s.Stream.Launch(o, in, out)
}

type (
	waitsNot  struct{ hal.DeviceHandle }
	staysOpen struct{ hal.DeviceHandle }
)

func (waitsNot) Wait(context.Context, hal.Event) error { return nil }
func (waitsNot) Reached(hal.Event) bool                { return true }

func (staysOpen) Close(context.Context) error { return nil }

func handleFaults(t *testing.T) map[string]fault {
	leaksGoroutine := func(d hal.DeviceHandle) hal.DeviceHandle {
		go func() { <-t.Context().Done() }()
		return d
	}
	return map[string]fault{
		"event wait ignored":    {withStream[ignoresAfter](), "event/after", "read after After"},
		"memory never freed":    {withStream[neverFrees](), "leak/device-memory", "live memory went from"},
		"async error lost":      {withStream[dropsErrors](), "error/first-kept-rest-counted", "Sync after three failures"},
		"upload offset ignored": {withStream[ignoresOffset](), "memory/offsets", "elements are wrong"},
		"cancellation ignored":  {withStream[ignoresCancel](), "cancel/deadline", "hung"},
		"results share memory":  {withStream[sharesResults](), "graph/fresh-inputs", "after later runs"},
		"launch dropped":        {withStream[dropsLaunches](), "stream/long-queue", "[4096]"},
		"goroutine leaked":      {withHandle(leaksGoroutine), "leak/goroutines", "outlives"},
		"event reached early": {
			withHandle(func(d hal.DeviceHandle) hal.DeviceHandle { return waitsNot{d} }), "event/wait", "read after Wait",
		},
		"close does nothing": {
			withHandle(func(d hal.DeviceHandle) hal.DeviceHandle { return staysOpen{d} }),
			"shutdown/with-queued-work", "after Close",
		},
	}
}

func TestALostOrHungDeviceFailsOneCase(t *testing.T) {
	t.Parallel()
	for saying, misbehave := range map[string]func() error{
		"device lost": func() error { return hal.ErrDeviceLost },
		"hung":        func() error { <-t.Context().Done(); return nil },
	} {
		var failed atomic.Bool
		backend := withKernel(op.Relu, sdk.Kernel{Run: func(c *sdk.Call) error {
			if !failed.Swap(true) {
				return misbehave()
			}
			return reluOver(0)(c)
		}})
		checkOnlyFirstFails(t, conformance.Config{Backend: backend, Run: "^Relu/float32/ragged/", Timeout: 2 * time.Second}, saying)
	}
}

func checkOnlyFirstFails(t *testing.T, config conformance.Config, saying string) {
	t.Helper()
	report := run(t, config)
	if report.Failed != 1 || report.Passed < 5 || !strings.Contains(report.Cases[0].Detail, saying) {
		t.Errorf("one case must fail, saying %q; got %s, and first %v", saying, report.Summary(), report.Cases[0])
	}
}
