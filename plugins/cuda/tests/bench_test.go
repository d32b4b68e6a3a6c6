package tests

import (
	"cmp"
	"os"
	"strconv"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/host"
)

// timeOnDevice times an operator on two random squares that stay on the device. The bundle sets
// their side in GOHAL_CUDA_SIDE, and times the same in PyTorch.
func timeOnDevice(b *testing.B, m *machine, dtype hal.DType, stretch int, apply func(o host.Ops, x, y *host.Tensor)) {
	side, err := strconv.Atoi(cmp.Or(os.Getenv("GOHAL_CUDA_SIDE"), "64"))
	must(b, err)
	s := m.stream()
	random := func() *host.Tensor { return s.Cast(s.RandomNormal(stretch*side, side), dtype) }
	x, y, into := random(), random(), s.Into(random())
	apply(into, x, y)
	must(b, s.Sync(b.Context()))
	b.ResetTimer()
	for range b.N {
		apply(into, x, y)
	}
	must(b, s.Sync(b.Context()))
	b.StopTimer()
}

func BenchmarkMatMul(b *testing.B) {
	for _, precision := range []string{"float32", "tf32", "bfloat16"} {
		for _, cublas := range []string{"auto", "never"} {
			b.Run(precision+"/cublas="+cublas, func(b *testing.B) {
				m, dtype := anyMachine(b).with("cublas", cublas, "tf32", strconv.FormatBool(precision == "tf32")), hal.Float32
				if precision == "bfloat16" {
					dtype = hal.BFloat16
				}
				timeOnDevice(b, m, dtype, 1, func(o host.Ops, x, y *host.Tensor) { o.MatMul(x, y) })
			})
		}
	}
}

func BenchmarkElementwise(b *testing.B) {
	chain := []op.Step{{Kind: op.Mul, Args: []int{0, 1}}, {Kind: op.Add, Args: []int{2, 0}}, {Kind: op.Relu, Args: []int{3}}}
	for name, apply := range map[string]func(o host.Ops, x, y *host.Tensor){
		"relu":  func(o host.Ops, x, _ *host.Tensor) { o.Relu(x) },
		"add":   func(o host.Ops, x, y *host.Tensor) { o.Add(x, y) },
		"chain": func(o host.Ops, x, y *host.Tensor) { o.Fused(chain, x, y) },
	} {
		for _, dtype := range []hal.DType{hal.Float32, hal.Float16} {
			b.Run(dtype.String()+"/"+name, func(b *testing.B) { timeOnDevice(b, anyMachine(b), dtype, 4, apply) })
		}
	}
}
