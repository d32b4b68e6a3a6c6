package host_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/host/onnx"
	"github.com/gohal/gohal/plugins/cpu"
)

func BenchmarkQueueAnOperator(b *testing.B) { benchmarkQueuing(b, ring.open(b, host.Config{})) }

func benchmarkQueuing(b *testing.B, rt *host.Runtime) {
	_, s := streamOn(b, rt, "cpu")
	v, w := s.Zeros(hal.Float32, 4, 4), s.Zeros(hal.Float32, 4, 4)
	for b.Loop() {
		s.Into(w).Add(v, v)
	}
	check(b, s.Sync(b.Context()))
}

func BenchmarkNewTensor(b *testing.B) {
	_, s := streamOn(b, ring.open(b, host.Config{}), "cpu")
	v := s.Zeros(hal.Float32, 4, 4)
	for b.Loop() {
		_ = s.Add(v, v).Close()
	}
	check(b, s.Sync(b.Context()))
}

func BenchmarkRunOneAdd(b *testing.B) {
	for _, tr := range []transport{inProcess, ring, grpc} {
		b.Run(string(tr), func(b *testing.B) { benchmarkOneAdd(b, tr.open(b, host.Config{})) })
	}
}

func benchmarkOneAdd(b *testing.B, rt *host.Runtime) {
	model, inputs := must(rt.Load(b.Context(), doubling(b, 2), host.On("cpu")))(b), x(1, 2)
	for ctx := b.Context(); b.Loop(); {
		if _, err := model.Run(ctx, inputs); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkRunKeeping(b *testing.B) {
	rt := ring.open(b, host.Config{})
	model := must(rt.Load(b.Context(), doubling(b, 2), host.On("cpu")))(b)
	_, s := streamOn(b, rt, "cpu")
	inputs := host.Inputs{"x": s.Zeros(hal.Float32, 2)}
	for ctx := b.Context(); b.Loop(); {
		_, kept, err := model.RunKeeping(ctx, inputs, "y")
		if err != nil {
			b.Fatal(err)
		}
		_ = inputs["x"].(*host.Tensor).Close()
		inputs["x"] = kept["y"]
	}
}

func digits(b *testing.B) (*host.Runtime, *host.Model) {
	rt := ring.open(b, host.Config{})
	return rt, must(rt.Load(b.Context(), must(onnx.Open("../examples/digits/model.onnx"))(b), host.On("cpu")))(b)
}

func BenchmarkCallers(b *testing.B) {
	for _, batch := range []int{1, 256} {
		for _, callers := range []int{1, 2, 8, 64} {
			b.Run(fmt.Sprintf("batch=%d/callers=%d", batch, callers), func(b *testing.B) {
				_, model := digits(b)
				inputs := host.Inputs{model.Inputs()[0].Name: counting(batch, 1, 8, 8)}
				times := make([]time.Duration, b.N)
				var next atomic.Int64
				var all sync.WaitGroup
				b.ResetTimer()
				for range callers {
					all.Go(func() {
						for i := int(next.Add(1)); i <= b.N; i = int(next.Add(1)) {
							start := time.Now()
							if _, err := model.Run(b.Context(), inputs); err != nil {
								b.Error(err)
							}
							times[i-1] = time.Since(start)
						}
					})
				}
				all.Wait()
				b.StopTimer()
				slices.Sort(times)
				b.ReportMetric(float64(times[b.N*99/100]), "p99-ns")
			})
		}
	}
}

// BenchmarkAnswerAfterAKill times from the signal to the next right answer.
func BenchmarkAnswerAfterAKill(b *testing.B) {
	rt, model := digits(b)
	dev, inputs := must(rt.Device(b.Context(), "cpu"))(b), host.Inputs{model.Inputs()[0].Name: counting(1, 1, 8, 8)}
	for restarts := 1; b.Loop(); restarts++ {
		kill(b, dev)
		for errorOf(model.Run(b.Context(), inputs)) != nil || dev.Status().Restarts < restarts {
		}
	}
}

// idleBackend does no work, so that benchmarks on it show what the host itself costs.
type (
	idleBackend struct{ hal.Backend }
	idleHandle  struct{ hal.DeviceHandle }
	idleStream  struct {
		hal.Stream
		results []hal.Result
	}
)

func (b idleBackend) Open(ctx context.Context, index int, config hal.DeviceConfig) (hal.DeviceHandle, error) {
	handle, err := b.Backend.Open(ctx, index, config)
	return idleHandle{handle}, err
}

func (h idleHandle) NewStream(ctx context.Context, config hal.StreamConfig) (hal.Stream, error) {
	stream, err := h.DeviceHandle.NewStream(ctx, config)
	result := floats(2, 4)
	return &idleStream{stream, []hal.Result{{Type: result.Type(), Host: result}}}, err
}

func (s *idleStream) Run(context.Context, *hal.Run) ([]hal.Result, error) { return s.results, nil }
func (*idleStream) Launch(*op.Op, []hal.View, []hal.View) error           { return nil }

func BenchmarkHostAlone(b *testing.B) {
	rt := open(b, host.Config{Backends: []hal.Backend{idleBackend{cpu.Plugin().Backend()}}})
	b.Run("Run", func(b *testing.B) { benchmarkOneAdd(b, rt) })
	b.Run("queue", func(b *testing.B) { benchmarkQueuing(b, rt) })
}
