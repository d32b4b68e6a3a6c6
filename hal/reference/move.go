package reference

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// Operators that only move elements. They copy bytes, so they serve every type.

func copyAll(_ *op.Op, in, out []*tensor.Tensor) { copy(out[0].Bytes(), in[0].Bytes()) }

func view(o *op.Op, in, out []*tensor.Tensor) {
	layout, _ := o.Kind.View(&o.Params, tensor.Dense(in[0].Type()), out[0].Shape())
	if layout.Contiguous() {
		start, end := layout.Extent()
		copy(out[0].Bytes(), in[0].Bytes()[start:end])
		return
	}
	tensor.Copy(out[0].Bytes(), tensor.Dense(out[0].Type()), in[0].Bytes(), layout)
}

// move copies count elements.
func move(dst *tensor.Tensor, to int, src *tensor.Tensor, from, count int) {
	size := dst.DType().Size()
	copy(dst.Bytes()[to*size:], src.Bytes()[from*size:(from+count)*size])
}

func concat(o *op.Op, in, out []*tensor.Tensor) {
	outer, _, inner := out[0].Shape().Around(o.Axis)
	at := 0
	for row := range outer {
		for _, t := range in {
			count := t.Shape()[o.Axis] * inner
			move(out[0], at, t, row*count, count)
			at += count
		}
	}
}

// outside stands for a position that is not in the operand.
const outside = -1

// remap fills out with the elements of x that sources names for each position of each axis, and
// with filler where any of those is outside.
func remap(out, x, filler *tensor.Tensor, sources [][]int) {
	at := 0
	var walk func(axis, from int)
	walk = func(axis, from int) {
		switch {
		case axis < len(sources):
			for _, source := range sources[axis] {
				if from == outside || source == outside {
					walk(axis+1, outside)
				} else {
					walk(axis+1, from*x.Shape()[axis]+source)
				}
			}
			return
		case from == outside:
			move(out, at, filler, 0, 1)
		default:
			move(out, at, x, from, 1)
		}
		at++
	}
	walk(0, 0)
}

func pad(o *op.Op, in, out []*tensor.Tensor) {
	rank := len(in[0].Shape())
	sources := make([][]int, rank)
	for axis, size := range in[0].Shape() {
		before, after := o.Pads[axis], o.Pads[rank+axis]
		kept := size + min(before, 0) + min(after, 0)
		for i := range out[0].Shape()[axis] {
			source := padSource(o.Mode, i-max(before, 0), kept)
			if source != outside {
				source -= min(before, 0)
			}
			sources[axis] = append(sources[axis], source)
		}
	}
	filler := tensor.ScalarOf(in[0].DType(), 0)
	if len(in) > 1 {
		filler = in[1]
	}
	remap(out[0], in[0], filler, sources)
}

// padSource returns which of size elements stands at position i, which may be beyond either end.
func padSource(mode op.Mode, i, size int) int {
	switch {
	case i >= 0 && i < size:
		return i
	case mode == op.PadEdge:
		return min(max(i, 0), size-1)
	case mode == op.PadWrap:
		return (i%size + size) % size
	case mode == op.PadReflect:
		period := max(2*(size-1), 1)
		i = (i%period + period) % period
		return min(i, period-i)
	}
	return outside
}

func resize(o *op.Op, in, out []*tensor.Tensor) {
	if o.Mode == op.ResizeLinear {
		interpolate(o, in[0], out[0])
		return
	}
	sources := make([][]int, len(in[0].Shape()))
	for axis, size := range in[0].Shape() {
		for _, sample := range o.Samples(axis, size, out[0].Shape()[axis]) {
			sources[axis] = append(sources[axis], sample.Low)
		}
	}
	remap(out[0], in[0], nil, sources)
}

func interpolate(o *op.Op, x, out *tensor.Tensor) {
	values, shape := widened[float64](x), x.Shape()
	for _, axis := range o.Axes {
		outer, size, inner := shape.Around(axis)
		shape = shape.With(axis, out.Shape()[axis])
		samples, next := o.Samples(axis, size, shape[axis]), make([]float64, 0, shape.Len())
		for row := range outer {
			for _, s := range samples {
				high := values[(row*size+s.High)*inner:]
				for i, low := range values[(row*size+s.Low)*inner:][:inner] {
					if s.Weight != 0 {
						low = (1-s.Weight)*low + s.Weight*high[i]
					}
					next = append(next, low)
				}
			}
		}
		values = next
	}
	store(out, 0, values)
}
