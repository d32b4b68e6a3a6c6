package conv

import (
	"math"

	"github.com/gohal/gohal/sdk/compute"
)

// tapwise is a convolution for windows that lie largely on the padding, as widely dilated ones do.
// Each tap is one product, over just the results for which it falls on the image.
type tapwise struct {
	Shape
	path    compute.Path
	weights []*compute.Packed // nil for a tap that never does
	pass    step              // adds and finishes
}

type tapForm int

// onImage bounds the results for which tap k is not on the padding.
func (a *Axis) onImage(k int) (lo, hi int) {
	return between(k*a.Dilation-a.Pad, a.Stride, a.In, a.Out)
}

// usefulTaps counts the pairs of a result and a tap on the image.
func (a *Axis) usefulTaps() (count int) {
	for k := range a.Window {
		lo, hi := a.onImage(k)
		count += hi - lo
	}
	return count
}

// tapwiseProducts is how many of the direct algorithm's rows of taps the tapwise one costs.
func (f *Filter) tapwiseProducts(s *Shape) int {
	if f.Groups > 1 || s.Planar || !s.depth.identity() || s.inPixels()*s.In > math.MaxInt32 {
		return math.MaxInt
	}
	const addCost = 24 // in input channels
	useful := s.planes() * s.height.usefulTaps() * s.width.usefulTaps()
	return useful + useful*addCost/s.In + useful/8
}

func (f *Filter) tapwise(s Shape) Layer {
	t := &tapwise{Shape: s, path: f.Engine.Path, pass: newLine(kernelsOf(f.Engine.Path), 1, 1).output}
	taps := s.taps()
	t.weights = make([]*compute.Packed, taps)
	for tap := range taps {
		top, bottom := s.height.onImage(tap / s.width.Window)
		if left, right := s.width.onImage(tap % s.width.Window); top < bottom && left < right {
			t.weights[tap] = form(f, tapForm(tap), func() *compute.Packed {
				return f.packRounded(compute.Matrix{Data: f.Weights[tap:], Rows: s.In, Cols: s.Out, RowStride: taps, ColStride: s.In * taps})
			})
		}
	}
	return newBoxed(f.Engine, s, t, max(f.tapwiseProducts(&s), 8)*s.In*s.Out, 1, t.path.PanelWidth())
}

func (t *tapwise) compute(w *compute.Worker, io *operands, b box) {
	const pixels = 512
	call, mark := transforms.Get().(*transform), w.Mark()
	for part := range b.parts(max(pixels/b.cols, 1), pixels) {
		t.sumTaps(w, call, io, &part)
		w.Reset(mark)
	}
	*call = transform{}
	transforms.Put(call)
}

func (t *tapwise) sumTaps(w *compute.Worker, call *transform, io *operands, b *box) {
	pixels, channels := b.rows*b.cols, b.to-b.from
	sums, products := compute.Scratch[float32](w, pixels*channels), compute.Scratch[float32](w, pixels*t.Out)
	a := compute.Rows{Data: io.x[b.plane*t.height.In*t.width.In*t.In:], Starts: compute.Scratch[int32](w, pixels)}
	clear(sums)
	for tap, weights := range t.weights {
		down, across := tap/t.width.Window, tap%t.width.Window
		top, bottom := t.height.onImage(down)
		left, right := t.width.onImage(across)
		top, bottom, left, right = max(top, b.row), min(bottom, b.row+b.rows), max(left, b.col), min(right, b.col+b.cols)
		if top >= bottom || left >= right {
			continue
		}
		a.Count = 0
		for row := top; row < bottom; row++ {
			for col := left; col < right; col++ {
				a.Starts[a.Count] = int32((t.height.source(row, down)*t.width.In + t.width.source(col, across)) * t.In)
				a.Count++
			}
		}
		t.path.Multiply(w, &compute.Block{A: a, Packed: weights, From: b.from, To: b.to, C: products, Stride: t.Out})
		*call = t.pass.prepare()
		call.srcStep, call.dstStep, call.count, call.length = t.Out, channels, right-left, channels
		for row := top; row < bottom; row++ {
			call.src, call.dst = products[(row-top)*(right-left)*t.Out+b.from:], sums[((row-b.row)*b.cols+left-b.col)*channels:]
			call.residual = call.dst
			t.pass.kernel(call)
		}
	}
	at := t.at(b.plane, b.row, b.col) + b.from
	*call = t.pass.prepare()
	call.src, call.dst = sums, io.y[at:]
	call.srcStep, call.dstStep, call.count, call.length = channels, t.Pitch, pixels, channels
	if call.residual, call.activation = io.At(at).Residual, (*Activation)(&io.Activation); io.Bias != nil {
		call.bias = io.Bias[b.from:]
	}
	t.pass.kernel(call)
	io.Finish(w, io.y, at, pixels, channels, t.Pitch)
}
