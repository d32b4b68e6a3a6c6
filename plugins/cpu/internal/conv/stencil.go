package conv

import (
	"math"

	"github.com/gohal/gohal/sdk/compute"
)

// Activation has the same fields as compute's, for the assembly to read.
type Activation compute.Activation

// reduction says how the taps of a window combine.
type reduction int

const (
	weigh reduction = iota // a sum of products with the weights
	sum
	largest
)

// stencil is one call of a kernel: a run of pixels whose windows have the same taps on the image.
// Each channel is reduced on its own. Steps count floats.
type stencil struct {
	x, y             []float32
	weights, bias    []float32 // bias may be nil
	xAt              int       // where the first pixel's taps start, relative to each row
	pixels, channels int
	xStep, yStep     int // between pixels
	rows             []tapRow
	rowCount, taps   int // taps is per row, and at least 1 if there are rows
	tapStep          int
	weightBytes      int // between the taps of a row
	activation       *Activation
}

// tapRow is where a row of taps starts in x and in the weights.
type tapRow struct{ x, weights int }

func stencilPortable(op reduction) func(*stencil) {
	return func(s *stencil) {
		for p := range s.pixels {
			y := s.y[p*s.yStep:][:s.channels]
			if clear(y); op == largest {
				for c := range y {
					y[c] = float32(math.Inf(-1))
				}
			}
			copy(y, s.bias)
			for _, row := range s.rows[:s.rowCount] {
				for k := range s.taps {
					x := s.x[s.xAt+p*s.xStep+row.x+k*s.tapStep:]
					if op == weigh {
						multiplyAdd(y, x, s.weights[row.weights+k*s.weightBytes/4:])
					} else {
						reduce(op, y, x)
					}
				}
			}
			activate(s.activation, y)
		}
	}
}

func multiplyAdd(y, x, weights []float32) {
	x, weights = x[:len(y)], weights[:len(y)]
	for c := range y {
		y[c] += x[c] * weights[c]
	}
}

func reduce(op reduction, y, x []float32) {
	for c, v := range x[:len(y)] {
		if op == sum {
			y[c] += v
		} else {
			y[c] = max(y[c], v)
		}
	}
}

func activate(a *Activation, y []float32) {
	if a.Stages != 0 {
		for c, v := range y {
			y[c] = (*compute.Activation)(a).Apply(v)
		}
	}
}
