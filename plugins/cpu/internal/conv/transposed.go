package conv

import "github.com/gohal/gohal/sdk/compute"

// transposedForm holds the weights as matrices [input channel, (tap, output channel)] of so many
// taps each, for each group in turn.
type transposedForm struct{ taps int }

func (f *Filter) packTransposed(taps, tapsEach int) []*compute.Packed {
	return form(f, transposedForm{tapsEach}, func() (matrices []*compute.Packed) {
		in, out := f.In/f.Groups, f.Out/f.Groups
		byTap, inStep, outStep := f.storage(len(f.Weights)), out*taps, taps
		if !f.Transposed {
			inStep, outStep = taps, in*taps
		}
		for c := range f.In {
			window := compute.Matrix{Data: f.Weights[c*inStep:], Rows: taps, Cols: out, RowStride: 1, ColStride: outStep}
			f.Engine.Path.Copy(byTap[c*out*taps:], out, window)
		}
		for g := range f.Groups {
			for tap := 0; tap < taps; tap += tapsEach {
				matrices = append(matrices, f.packRounded(compute.RowMajor(byTap, f.In, taps*out).Slice(g*in, tap*out, in, tapsEach*out)))
			}
		}
		return matrices
	})
}

func (a *Axis) tiles() bool {
	return a.Window == a.Stride && a.Dilation == 1 && a.Pad == 0 && a.Out == a.In*a.Stride
}

func (f *Filter) transposed(s Shape) Layer {
	if f.Groups == 1 && s.Pitch == s.Out && s.depth.identity() && s.height.tiles() && s.width.tiles() {
		t := &tiling{Shape: s, path: f.Engine.Path, weights: f.packTransposed(s.taps(), s.width.Window)}
		return newBoxed(f.Engine, s, t, s.Batch*s.outPixels()*s.In*max(s.Out, 4), s.width.Stride, s.Out)
	}
	return f.overlapping(s)
}

func (f *Filter) overlapping(s Shape) Layer {
	o := &overlapping{Shape: s, engine: f.Engine, groups: f.Groups, tapsEach: s.taps()}
	if f.Groups > 1 {
		o.tapsEach = 1
	}
	o.weights = f.packTransposed(s.taps(), o.tapsEach)
	sums := &channelwise{Shape: s, spread: true, transposed: f.Transposed}
	sums.Batch, sums.In = 1, s.taps()*s.Out
	o.sums = sums.bind(f.Engine, sum)
	return o
}

// tiling is a transposed convolution whose windows tile the result, so that a row of the input
// times a row of the window is a row of the result.
type tiling struct {
	Shape
	path    compute.Path
	weights []*compute.Packed
}

func (t *tiling) compute(w *compute.Worker, io *operands, b box) {
	span := t.width.Stride * t.Out
	bias := repeated(w, io.Bias, t.Out, t.width.Stride)
	for row := b.row; row < b.row+b.rows; row++ {
		pixel := (b.plane*t.height.In+row/t.height.Stride)*t.width.In + b.col/t.width.Stride
		at := t.at(b.plane, row, b.col) - io.yOrigin
		block := compute.Block{
			A:      compute.Rows{Data: io.x[pixel*t.In:], Count: b.cols / t.width.Stride, Stride: t.In},
			Packed: t.weights[row%t.height.Stride], C: io.y[at:], Stride: span,
			Epilogue: compute.Epilogue{Bias: bias, Activation: io.Activation},
		}
		t.path.Multiply(w, &block)
		io.Finish(w, io.y, at, b.cols, t.Out, t.Out)
	}
}

// overlapping is any transposed convolution, or a narrow plain one: it multiplies each input pixel
// with every tap, and then sums for each result the products that land on it.
type overlapping struct {
	Shape
	engine           compute.Engine
	weights          []*compute.Packed
	groups, tapsEach int
	sums             Layer
}

func (o *overlapping) Run(x, y []float32, e compute.Epilogue) {
	w := o.engine.Pool.Borrow()
	defer o.engine.Pool.Return(w)
	pixels, span := o.inPixels(), o.taps()*o.Out
	in, perGroup := o.In/o.groups, len(o.weights)/o.groups
	products := compute.Scratch[float32](w, pixels*span)
	for image := range o.Batch {
		a := compute.RowMajor(x[image*pixels*o.In:], pixels, o.In)
		for i, weights := range o.weights {
			g, tap := i/perGroup, i%perGroup*o.tapsEach
			o.engine.MatMul(&compute.Product{
				A: a.Slice(0, g*in, pixels, in), Packed: weights, C: products[tap*o.Out+g*o.Out/o.groups:], Stride: span,
			})
		}
		at := image * o.outPixels() * o.Pitch
		o.sums.Run(products, y[at:], e.At(at))
	}
}
