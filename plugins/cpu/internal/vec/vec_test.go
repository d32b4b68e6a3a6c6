package vec

import (
	"slices"
	"testing"

	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk/compute"
)

// The values of these functions are checked against the reference in package kernels.

// pipeline passes memory of its own stack to each sort of routine.
func pipeline(path compute.Path, x []float32) func(dst []float32) {
	rows, exp := RowsOf(path), Unary(path, "Exp", tensor.Float32)
	return func(dst []float32) {
		rows.Normalize(dst, x, Norm{Length: len(x), Center: true})
		rows.Softmax(dst, dst, len(x), false)
		exp.Run(tensor.ToBytes(dst), tensor.ToBytes(dst), nil, nil)
		exp.Run(tensor.ToBytes(dst[:3]), tensor.ToBytes(dst), nil, nil)
	}
}

func atDepth(depth int, f func()) {
	if depth > 0 {
		atDepth(depth-1, f)
		return
	}
	f()
}

func TestResultsSurviveAStackThatMoves(t *testing.T) {
	for _, path := range compute.Paths() {
		run, want := pipeline(path, randomFloats(43)), make([]float32, 43)
		run(want)
		for depth := range 600 {
			got, done := make([]float32, len(want)), make(chan bool)
			go atDepth(depth, func() { run(got); close(done) })
			if <-done; !slices.Equal(got, want) {
				t.Fatalf("%v at depth %d: got %v, want %v", path, depth, got, want)
			}
		}
	}
}

func TestCallsDoNotAllocate(t *testing.T) {
	for _, path := range compute.Paths() {
		run, dst := pipeline(path, randomFloats(43)), make([]float32, 43)
		if n := testing.AllocsPerRun(20, func() { run(dst) }); n != 0 {
			t.Errorf("%v: %v allocations", path, n)
		}
	}
}
