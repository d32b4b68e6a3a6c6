package conv

import (
	"sync"

	"github.com/gohal/gohal/sdk/compute"
)

// channelwise is a window that never mixes channels: a depthwise convolution, pooling, or the sums
// that end a transposed convolution. It skips the taps on the padding, so it copies nothing.
type channelwise struct {
	Shape
	kernel  func(*stencil)
	weights []float32 // [tap][channel]
	// average divides by the number of taps; with countPads, those on the padding count too.
	average, countPads bool
	// spread says that each input pixel has Out channels for every tap.
	spread     bool
	transposed bool

	// chunk is how many channels go along a row together, so that their weights stay in the cache.
	chunk int

	planeTaps, rowTaps []taps // of each position of the result
	runs               []run
}

// taps are those of one result along one axis that fall on the image.
type taps struct {
	count        int
	tap, tapStep int // places in the window
	in, inStep   int // positions in the input
	counted      int // for an average
}

// run is count results along a row, step apart, whose taps differ only in moving by shift.
type run struct {
	taps
	first, results, step, shift int
	sharing                     func(*stencil) // may be nil
}

func (a *Axis) forwardTaps(o int, countPads bool) taps {
	lo, hi := between(a.source(o, 0), a.Dilation, a.In, a.Window)
	t := taps{count: hi - lo, tap: lo, tapStep: 1, in: a.source(o, lo), inStep: a.Dilation, counted: hi - lo}
	if countPads {
		_, t.counted = between(a.source(o, 0), a.Dilation, a.In+a.PadAfter, a.Window)
	}
	return t
}

// transposedTaps finds the inputs i and taps k with i*Stride + k*Dilation - Pad = o.
func (a *Axis) transposedTaps(o int, _ bool) taps {
	var t taps
	for k := range a.Window {
		if at := o + a.Pad - k*a.Dilation; at >= 0 && at%a.Stride == 0 && at/a.Stride < a.In {
			switch t.count++; t.count {
			case 1:
				t.tap, t.in = k, at/a.Stride
			case 2:
				t.tapStep, t.inStep = k-t.tap, at/a.Stride-t.in
			}
		}
	}
	return t
}

func (c *channelwise) bind(e compute.Engine, op reduction) *boxed {
	c.kernel = kernelsOf(e.Path).stencils[op]
	const chunkFloats = 1 << 10
	c.chunk = roundUp(ceilDiv(chunkFloats, c.taps()), 32)
	find, step, shift := (*Axis).forwardTaps, 1, c.width.Stride
	if c.transposed {
		find, step, shift = (*Axis).transposedTaps, c.width.Stride, 1
	}
	for o := range c.depth.Out {
		c.planeTaps = append(c.planeTaps, find(&c.depth, o, c.countPads))
	}
	for o := range c.height.Out {
		c.rowTaps = append(c.rowTaps, find(&c.height, o, c.countPads))
	}
	for phase := range min(step, c.width.Out) {
		var next taps // what the last run goes on with
		for o := phase; o < c.width.Out; o += step {
			t := find(&c.width, o, c.countPads)
			if o == phase || t != next {
				r := run{taps: t, first: o, step: step, shift: shift}
				if op == weigh && t.inStep == 1 && t.tapStep == 1 {
					r.sharing = kernelsOf(e.Path).sharing[[2]int{t.count, shift}]
				}
				c.runs = append(c.runs, r)
			}
			c.runs[len(c.runs)-1].results++
			next = t
			next.in += shift
		}
	}
	// A tap takes about twice as long as a matrix product's, and the store as long as several.
	cost := c.Batch * c.outPixels() * roundUp(c.Out, e.Path.Lanes()) * (2*c.taps() + 8)
	return newBoxed(e, c.Shape, c, cost, 1, c.Out)
}

type depthwiseForm struct{}

func (f *Filter) depthwise(s Shape) Layer {
	c := &channelwise{Shape: s, transposed: f.Transposed, weights: form(f, depthwiseForm{}, func() []float32 {
		weights := f.storage(len(f.Weights))
		f.Engine.Path.Copy(weights, s.Out, compute.RowMajor(f.Weights, s.Out, s.taps()).T())
		return weights
	})}
	return c.bind(f.Engine, weigh)
}

// MaxPool takes the largest element under each window. Its epilogue has no bias.
func MaxPool(e compute.Engine, s Shape) Layer {
	return (&channelwise{Shape: s}).bind(e, largest)
}

// AvgPool takes the mean under each window, in which the padding counts if countPads is set. Its
// epilogue has only After.
func AvgPool(e compute.Engine, s Shape, countPads bool) Layer {
	return (&channelwise{Shape: s, average: true, countPads: countPads}).bind(e, sum)
}

// stencilCall is pooled because a call through a function value would move it to the heap.
type stencilCall struct {
	stencil
	act Activation
}

var stencilCalls = sync.Pool{New: func() any { return new(stencilCall) }}

// tapPitch is how far apart in an input pixel the channels for neighbouring taps are.
func (c *channelwise) tapPitch() int {
	if c.spread {
		return c.Out
	}
	return 0
}

func (c *channelwise) compute(w *compute.Worker, io *operands, b box) {
	call := stencilCalls.Get().(*stencilCall)
	call.act = Activation(io.Activation)
	call.stencil = stencil{
		x: io.x, activation: &call.act,
		rows: compute.Scratch[tapRow](w, min(c.depth.Window, c.depth.In)*min(c.height.Window, c.height.In)),
	}
	for row := b.row; row < b.row+b.rows; row++ {
		rows := c.tapRows(call.rows, io, b.plane, row)
		at := c.at(b.plane, row, 0) - io.yOrigin
		counted := c.planeTaps[b.plane%c.depth.Out].counted * c.rowTaps[row].counted
		for i := range c.runs {
			r := &c.runs[i]
			if c.average {
				call.act = Activation{Stages: compute.Affine, Scale: 1 / float32(max(counted*r.counted, 1))}
			}
			call.rowCount = rows * min(r.count, 1)
			c.slide(&call.stencil, r, io, io.y[at:], &b)
		}
		io.Finish(w, io.y, at+b.col*c.Pitch, b.cols, c.Out, c.Pitch)
	}
	call.stencil = stencil{}
	stencilCalls.Put(call)
}

// tapRows lists the rows of the input that a row of the result reads, and returns their number.
func (c *channelwise) tapRows(rows []tapRow, io *operands, plane, row int) int {
	depth, height := &c.planeTaps[plane%c.depth.Out], &c.rowTaps[row]
	image := plane / c.depth.Out * c.depth.In
	for i := range depth.count {
		for j := range height.count {
			tap := ((depth.tap+i*depth.tapStep)*c.height.Window + height.tap + j*height.tapStep) * c.width.Window
			pixel := ((image+depth.in+i*depth.inStep)*c.height.In + height.in + j*height.inStep) * c.width.In
			rows[i*height.count+j] = tapRow{x: io.wrap(pixel*c.In) + tap*c.tapPitch(), weights: tap * c.Out}
		}
	}
	return depth.count * height.count
}

// slide computes the part of a run that is in the box. y starts with the row.
func (c *channelwise) slide(s *stencil, r *run, io *operands, y []float32, b *box) {
	lo, hi := 0, r.results
	if b.cols < c.width.Out {
		lo, hi = ceilDiv(max(b.col-r.first, 0), r.step), min(ceilDiv(max(b.col+b.cols-r.first, 0), r.step), hi)
	}
	if lo >= hi {
		return
	}
	s.taps, s.xStep, s.yStep = r.count, r.shift*c.In, r.step*c.Pitch
	s.tapStep, s.weightBytes = r.inStep*c.In+r.tapStep*c.tapPitch(), 4*r.tapStep*c.Out
	y = y[(r.first+lo*r.step)*c.Pitch:][:(hi-lo-1)*s.yStep+c.Out]
	chunk := c.Out
	if hi-lo >= 2*sharingPixels {
		chunk = c.chunk
	}
	for first := 0; first < c.Out; first += chunk {
		s.pixels, s.channels = hi-lo, min(chunk, c.Out-first)
		s.xAt, s.y = (r.in+lo*r.shift)*c.In+r.tap*c.tapPitch()+first, y[first:]
		if io.Bias != nil {
			s.bias = io.Bias[first:][:s.channels]
		}
		if s.rowCount > 0 && c.weights != nil {
			s.weights = c.weights[r.tap*c.Out+first:]
		}
		c.sweep(s, r.sharing)
	}
}

// sweep leaves to the general kernel what sharing, which may be nil, cannot do.
func (c *channelwise) sweep(s *stencil, sharing func(*stencil)) {
	kernel := c.kernel
	if pixels := s.pixels; sharing != nil && pixels >= sharingPixels {
		sharing(s)
		if s.pixels %= sharingPixels; s.pixels == 0 {
			return
		}
		if s.pixels > 1 {
			s.pixels, kernel = sharingPixels, sharing // doing some again is quicker than the rest alone
		}
		s.xAt, s.y = s.xAt+(pixels-s.pixels)*s.xStep, s.y[(pixels-s.pixels)*s.yStep:]
	}
	kernel(s)
}
