package wire_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/internal/launch"
)

func BenchmarkPing(b *testing.B) {
	p := start(b, launch.Config{})
	for b.Loop() {
		check(b, p.Ping(b.Context()))
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		p := must(launch.Start(b.Context(), launch.Config{Name: "test", Self: true}))(b)
		check(b, p.Close(b.Context()))
	}
}

// onEachPath also runs in this process, on an inline stream: the cost of the work alone.
func onEachPath(b *testing.B, bench func(*testing.B, *rig)) {
	b.Run("inline", func(b *testing.B) {
		r := &rig{TB: b, device: must(testPlugin().Backend().Open(b.Context(), 0, hal.DeviceConfig{}))(b)}
		r.Stream = must(r.device.NewStream(b.Context(), hal.StreamConfig{Inline: true}))(b)
		bench(b, r)
	})
	b.Run("ring", func(b *testing.B) { bench(b, newRig(b, launch.Config{})) })
	b.Run("grpc", func(b *testing.B) { bench(b, newRig(b, launch.Config{Portable: true})) })
}

// repeat keeps testing's Helper, which is slower than what is measured, out of the loop.
func repeat(b *testing.B, work func() error) {
	b.ReportAllocs()
	check(b, work())
	for b.Loop() {
		if err := work(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkLaunchAndSync(b *testing.B) {
	onEachPath(b, func(b *testing.B, r *rig) {
		x, y, ctx := r.vector(1, 1, 2, 3, 4), r.vector(2, 0, 0, 0, 0), b.Context()
		repeat(b, func() error {
			_ = r.Launch(&neg, x, y) // Sync would fail too
			return r.Sync(ctx)
		})
	})
}

// The ring fills, so this is the rate of the slower side.
func BenchmarkLaunch(b *testing.B) {
	onEachPath(b, func(b *testing.B, r *rig) {
		x, y := r.vector(1, 1, 2, 3, 4), r.vector(2, 0, 0, 0, 0)
		repeat(b, func() error { return r.Launch(&neg, x, y) })
	})
}

// This is the host's cost alone.
func BenchmarkLaunchBurst(b *testing.B) {
	r := newRig(b, launch.Config{})
	x, y, n := r.vector(1, 1, 2, 3, 4), r.vector(2, 0, 0, 0, 0), 0
	repeat(b, func() error {
		if n++; n%4000 == 0 {
			b.StopTimer()
			check(b, r.Sync(b.Context()))
			b.StartTimer()
		}
		return r.Launch(&neg, x, y)
	})
}

func BenchmarkRun(b *testing.B) {
	for _, size := range []int{4, 1 << 18} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			onEachPath(b, func(b *testing.B, r *rig) {
				program, x, ctx := r.compile(neg), make([]float32, size), b.Context()
				repeat(b, func() error {
					_, err := r.run(ctx, program, x...)
					return err
				})
			})
		})
	}
}

func BenchmarkConcurrentRuns(b *testing.B) {
	for _, callers := range []int{1, 2, 8, 64} {
		b.Run(fmt.Sprint(callers), func(b *testing.B) {
			r := newRig(b, launch.Config{})
			program, x := r.compile(slices.Repeat([]op.Op{neg}, 50)...), make([]float32, 1000)
			var started atomic.Int64
			var group sync.WaitGroup
			b.ResetTimer()
			for range callers {
				group.Go(func() {
					for started.Add(1) <= int64(b.N) {
						if _, err := r.run(b.Context(), program, x...); err != nil {
							b.Error(err)
						}
					}
				})
			}
			group.Wait()
		})
	}
}

func BenchmarkTransfer(b *testing.B) {
	const size = 64 << 20
	for _, direction := range []string{"up", "down"} {
		b.Run(direction, func(b *testing.B) {
			onEachPath(b, func(b *testing.B, r *rig) {
				data := bytes.Repeat([]byte{1}, size)
				check(b, r.Alloc(1, size))
				check(b, r.Upload(b.Context(), 1, 0, data))
				b.SetBytes(size)
				repeat(b, func() error {
					if direction == "down" {
						return r.Download(b.Context(), data, 1, 0)
					}
					return errors.Join(r.Upload(b.Context(), 1, 0, data), r.Sync(b.Context()))
				})
			})
		})
	}
}
