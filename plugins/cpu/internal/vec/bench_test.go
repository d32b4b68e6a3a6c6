package vec

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk/compute"
)

func randomFloats(n int) []float32 {
	values := compute.Alloc[float32](n)
	for i := range values {
		values[i] = 3 * rand.Float32()
	}
	return values
}

func BenchmarkKernels(b *testing.B) {
	for _, path := range compute.Paths() {
		for _, name := range []string{"Add", "Exp", "Sigmoid", "Tanh", "Gelu", "GeluTanh"} {
			for _, n := range []int{16, 43, 2048, 1 << 20} {
				b.Run(fmt.Sprintf("%v/%s/%d", path, name, n), func(b *testing.B) {
					k, dst, x := Unary(path, name, tensor.Float32), randomFloats(n), tensor.ToBytes(randomFloats(n))
					if name == "Add" {
						k = Binary(path, name, tensor.Float32)
					}
					y := tensor.ToBytes(randomFloats(n))
					for b.Loop() {
						k.Run(tensor.ToBytes(dst), x, y, nil)
					}
				})
			}
		}
	}
}

func BenchmarkRows(b *testing.B) {
	const n = 1 << 14
	for _, path := range compute.Paths() {
		for _, length := range []int{16, 128, 1024} {
			rows, dst, x := RowsOf(path), randomFloats(n), randomFloats(n)
			b.Run(fmt.Sprintf("%v/Softmax/%d", path, length), func(b *testing.B) {
				for b.Loop() {
					rows.Softmax(dst, x, length, false)
				}
			})
			b.Run(fmt.Sprintf("%v/LayerNorm/%d", path, length), func(b *testing.B) {
				for norm := (Norm{Length: length, Center: true, Scale: x, Bias: x}); b.Loop(); {
					rows.Normalize(dst, x, norm)
				}
			})
		}
	}
}
