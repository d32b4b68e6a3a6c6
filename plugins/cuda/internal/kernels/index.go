package kernels

import (
	"math"
	"slices"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func (p *plan) pad() {
	x, out, pads := p.in[0], p.out[0], p.op.Pads
	rank, count := len(x.Shape), out.Shape.Len()
	mode := slices.Index([]op.Mode{0, op.PadReflect, op.PadEdge, op.PadWrap}, p.op.Mode)
	p.launchEach(moveModule(x.DType), "pad", count, out, x, p.optional(1), count, mode,
		axes(rank, 6, func(axis int) fields {
			before, after := pads[axis], pads[rank+axis]
			kept := x.Shape[axis] + min(before, 0) + min(after, 0)
			return fields{divisor(out.Shape[axis]), max(before, 0), max(-before, 0), kept, x.Strides[axis]}
		}))
}

func (p *plan) resize() {
	x, out := p.in[0], p.out[0]
	var samples []uint64
	described := axes(len(x.Shape), 4, func(axis int) fields {
		table := -1
		if slices.Contains(p.op.Axes, axis) {
			if positions := p.samples(axis); positions != nil {
				table, samples = len(samples), append(samples, positions...)
			}
		}
		return fields{divisor(out.Shape[axis]), x.Strides[axis], table}
	})
	module := moveModule(x.DType)
	if p.op.Mode == op.ResizeLinear {
		module = p.module("normalize")
	}
	p.launchEach(module, "resize", out.Shape.Len(), out, x, p.table(samples), out.Shape.Len(), described)
}

// samples returns the float64 positions that a Resize reads on an axis, or nil if each is its own.
func (p *plan) samples(axis int) []uint64 {
	positions, moved := make([]uint64, p.out[0].Shape[axis]), false
	for i, sample := range p.op.Samples(axis, p.in[0].Shape[axis], len(positions)) {
		at := float64(sample.Low) + sample.Weight
		positions[i], moved = math.Float64bits(at), moved || at != float64(i)
	}
	if !moved {
		return nil
	}
	return positions
}

// table puts words in working memory.
func (p *plan) table(words []uint64) pointer {
	const capacity = 480 // of a Table
	start := p.reserve(8 * len(words))
	at := start
	for chunk := range slices.Chunk(words, capacity) {
		p.launchEach(moveModule(tensor.Uint64), "table", len(chunk), at, len(chunk), chunk, unused(capacity-len(chunk)))
		at = at.plus(8 * len(chunk))
	}
	return start
}

// along is the Indices of an operator whose second operand indexes Axis of its first.
func (p *plan) along() fields { return fields{p.in[1].DType.Size(), p.in[0].Shape[p.op.Axis]} }

func (p *plan) gather() {
	x, indices, out, axis := p.in[0], p.in[1], p.out[0], p.op.Axis
	from, picks := tensor.Shape(x.Strides).With(axis, 0), indices.Strides
	if p.op.Kind == op.Gather {
		before, after := x.Strides[:axis], x.Strides[axis+1:]
		from = slices.Concat(before, make([]int, len(picks)), after)
		picks = slices.Concat(make([]int, len(before)), picks, make([]int, len(after)))
	}
	count := out.Shape.Len()
	p.launchEach(moveModule(x.DType), "gather", count, out, x, indices, p.faults(), count, x.Strides[axis], p.along(),
		walk(tensor.Layout{Shape: out.Shape, Strides: from}, tensor.Layout{Shape: out.Shape, Strides: picks}))
}
