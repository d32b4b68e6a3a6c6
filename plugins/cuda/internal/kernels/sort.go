package kernels

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

const entrySize = 16 // of an Entry

// sort puts count entries in order within each line of size entries, and returns where they end up.
func (p *plan) sort(entries pointer, count, size int) pointer {
	spare := p.reserve(count * entrySize)
	for width := 1; width < size; width *= 2 {
		p.launchEach(sortModule, "merge", count, spare, entries, count, width, divisor(size))
		entries, spare = spare, entries
	}
	return entries
}

// rank returns the entries of each line of x, largest first or smallest first.
func (p *plan) rank(x operand, axis int, ascending bool) pointer {
	count := x.Shape.Len()
	entries := p.reserve(count * entrySize)
	p.launchEach(Module{Family: "order", DType: x.DType}, "keys", count, entries, x, lines(x.Shape, axis), ascending)
	return p.sort(entries, count, x.Shape[axis])
}

func (p *plan) topK() {
	x, values, axis := p.in[0], p.out[0], p.op.Axis
	p.launchEach(p.module("order"), "top", values.Shape.Len(),
		values, p.out[1], x, p.rank(x, axis, p.op.Reverse), lines(values.Shape, axis), x.Shape[axis])
}

func (p *plan) suppress() {
	scores, out := p.in[1], p.out[0]
	p.launch(sortModule, "suppress", out.Shape[:2].Len(), out, p.rank(scores, 2, false),
		p.in[0], scores, p.in[2], p.in[3], scores.Shape[1], scores.Shape[2], out.Shape[2])
}

var scatterKinds = map[op.Mode]*op.Kind{
	op.ScatterAdd: op.Add, op.ScatterMul: op.Mul, op.ScatterMax: op.Max, op.ScatterMin: op.Min,
}

// scatter sorts the updates by destination, since those to one place must apply in order.
func (p *plan) scatter() {
	out, indices, axis := p.out[0], p.in[1], p.op.Axis
	count, size := indices.Shape.Len(), indices.Shape[axis]
	p.copy(out, p.in[0])

	entries := p.reserve(count * entrySize)
	p.launchEach(sortModule, "destinations", count, entries, indices, p.faults(), lines(indices.Shape, axis), p.along())
	module := p.module("order")
	if p.op.Mode == 0 {
		module.DType = bitsType(module.DType)
	}
	p.launchEach(module, "scatter", count, out, p.in[2], p.sort(entries, count, size),
		codeOf(scatterKinds[p.op.Mode], 0), count, out.Strides[axis], divisor(size),
		walk(tensor.Layout{Shape: indices.Shape.With(axis, 1), Strides: out.Strides}))
}
