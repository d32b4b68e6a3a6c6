package sdk_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk"
)

// reluDevice has one kernel, which first calls hook, if there is one.
func reluDevice(hook func() error) *sdk.Device {
	dev := sdk.NewDevice("relu", sdk.HostMemory())
	sdk.Register(dev, op.Relu, func(c *sdk.Call) error {
		if hook != nil {
			if err := hook(); err != nil {
				return err
			}
		}
		out := sdk.Data[float32](c.Out[0])
		for i, v := range sdk.Data[float32](c.In[0]) {
			out[i] = max(v, 0)
		}
		return nil
	})
	return dev
}

func views(v ...hal.View) []hal.View { return v }

func TestLaunchOnStridedViewsInPlace(t *testing.T) {
	onEachDevice(t, func(f *fixture) {
		x, delta := f.upload(counting(2, 3)), f.upload(tensor.Of([]float32{100}))
		column := hal.View{Buffer: x.Buffer, Layout: x.Narrow(1, 1, 1)}
		update := with(op.AddUpdate, op.Params{Alpha: 2, Beta: 1, Gamma: 0.5})
		f.must(f.stream.Launch(&update, views(column, delta), views(column)))
		if got := f.download(x); !slices.Equal(got, []float64{1, 104.5, 3, 4, 110.5, 6}) {
			f.Errorf("got %v", got)
		}
	})
}

func TestErrorRecordKeepsTheFirstAndCountsTheRest(t *testing.T) {
	onEachDevice(t, func(f *fixture) {
		x, neg := f.upload(counting(4)), &op.Op{Kind: op.Neg}
		part := func(start int) hal.View { return hal.View{Buffer: x.Buffer, Layout: x.Narrow(0, start, 3)} }
		f.must(f.stream.Launch(neg, views(part(0)), views(part(1))))
		f.must(f.stream.Launch(neg, views(part(2)), views(part(2))))
		f.must(f.stream.Launch(neg, views(hal.View{Buffer: 99, Layout: x.Layout}), views(x)))
		f.must(f.stream.Launch(neg, views(part(0)), views(x)))
		err := f.stream.Sync(f.Context())
		if got := tensor.AsError(err); got.Code != hal.ErrInvalidArgument || got.More != 3 || got.Node != "Neg" {
			f.Errorf("got %v", err)
		}
		if got := f.download(x); !slices.Equal(got, []float64{1, 2, 3, 4}) {
			f.Errorf("failed commands left %v", got)
		}
	})
}

func TestPanicFailsOneCommandAndLossEndsTheDevice(t *testing.T) {
	outcomes := []func() error{
		func() error { panic("oops") }, func() error { return nil }, func() error { return hal.ErrDeviceLost.Errorf("gone") },
	}
	f := open(t, reluDevice(func() error {
		outcome := outcomes[0]
		outcomes = outcomes[1:]
		return outcome()
	}), nil)
	x := f.upload(counting(4))
	for _, want := range []error{hal.ErrInternal, nil, hal.ErrDeviceLost, hal.ErrDeviceLost} {
		_ = f.stream.Launch(&op.Op{Kind: op.Relu}, views(x), views(x))
		if err := f.stream.Sync(t.Context()); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestCancelledRunStopsBetweenKernels(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	calls := 0
	f := open(t, reluDevice(func() error {
		calls++
		cancel()
		return nil
	}), nil)
	b := graph.NewBuilder()
	b.Output("y", b.Do(op.Relu, b.Do(op.Relu, b.Input("x", floats(4)))))
	_, id := f.compile(b)
	_, err := f.stream.Run(ctx, &hal.Run{Program: id, Inputs: []hal.Argument{{Host: counting(4)}}})
	if !errors.Is(err, context.Canceled) || calls != 1 {
		t.Errorf("got %v after %d kernels", err, calls)
	}
}

func TestEventOrdersStreams(t *testing.T) {
	gate := make(chan struct{})
	f := open(t, reluDevice(func() error {
		<-gate
		return nil
	}), nil)
	x := f.upload(tensor.Of([]float32{-1, 2}))
	f.must(f.stream.Launch(&op.Op{Kind: op.Relu}, views(x), views(x)))
	event, err := f.stream.Record()
	f.must(err)
	f.stream, err = f.handle.NewStream(t.Context(), hal.StreamConfig{})
	f.must(err)
	f.must(f.stream.After(event))
	if f.handle.Reached(event) {
		t.Error("the event was reached before its work was done")
	}
	close(gate)
	if got := f.download(x); !slices.Equal(got, []float64{0, 2}) || !f.handle.Reached(event) {
		t.Errorf("got %v", got)
	}
}

func TestLimitTrimsBeforeItFailsAndCoversWeights(t *testing.T) {
	for name, device := range deviceKinds {
		t.Run(name, func(t *testing.T) {
			f := open(t, device(), hal.Options{hal.OptionMemoryLimit: "100000"})
			f.must(f.stream.Alloc(1, 30_000))
			f.must(f.stream.Free(1))
			if stats := f.memory(false); stats.Live != 0 || stats.Cached < 30_000 || stats.Peak != stats.Cached {
				t.Errorf("after a free: %+v", stats)
			}
			f.must(f.stream.Alloc(2, 100_000))
			if stats := f.memory(false); stats.Live != 100_000 || stats.Cached != 0 {
				t.Errorf("at the limit: %+v", stats)
			}
			b := graph.NewBuilder()
			b.Output("y", b.Do(op.Add, b.Input("x", floats(100)), graph.Constant(counting(100))))
			g, _ := b.Graph()
			id, err := f.handle.Compile(t.Context(), g)
			if err == nil {
				_, err = f.run(id, counting(100)) // a graph-only device compiles only now
			}
			if !errors.Is(err, hal.ErrOutOfMemory) {
				t.Errorf("past the limit: %v", err)
			}
		})
	}
}

func TestNothingIsLeftAfterReleaseAndClose(t *testing.T) {
	driver := &lateDriver{}
	f := open(t, discreteDevice(driver), nil)
	b := graph.NewBuilder()
	b.Output("y", b.Do(op.Sigmoid, b.Do(op.Add, b.Input("x", floats(dynamic, dynamic, dynamic, 2)), graph.Constant(counting(2)))))
	g, id := f.compile(b)
	for i := range 1000 { // more shapes than a stream keeps
		f.agree(g, id, counting(i%10, i/10%10, i/100, 2))
	}
	f.must(f.handle.Release(t.Context(), id))
	if stats := f.memory(true); stats.Live != 0 || stats.Cached != 0 {
		t.Errorf("after Release: %+v", stats)
	}
	x := f.upload(counting(4))
	f.must(f.stream.Launch(&op.Op{Kind: op.Sigmoid}, views(x), views(x)))
	f.must(f.handle.Close(t.Context()))
	if left := driver.blocks.Load(); left != 0 || !driver.closed.Load() {
		t.Errorf("after Close, %d blocks are left and closed is %v", left, driver.closed.Load())
	}
}

func TestInlineLaunchAllocatesNothing(t *testing.T) {
	f := open(t, reluDevice(nil), nil)
	x, relu := views(f.upload(counting(4, 4))), &op.Op{Kind: op.Relu}
	f.must(f.stream.Sync(t.Context()))
	inline, err := f.handle.NewStream(t.Context(), hal.StreamConfig{Inline: true})
	f.must(err)
	defer inline.Close(t.Context())
	if n := testing.AllocsPerRun(100, func() { f.must(inline.Launch(relu, x, x)) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
