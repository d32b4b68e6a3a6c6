package kernels

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/cpu/internal/vec"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/compute"
)

// padAxis is one axis of a Pad, after any cut. Strides count elements.
type padAxis struct{ before, kept, after, srcStride, dstStride int }

type padding struct {
	axes  []padAxis // the first has no pads, and there are at least three
	start int       // the operand's first element that is kept
	mode  op.Mode
	mover *vec.Mover
}

var zero [8]byte

func (k *backend) bindPad(b *sdk.Binding) (sdk.Func, error) {
	if b.In[0].Shape.Len() == 0 {
		return sdk.Reference(op.Pad, tensor.All).Run, nil
	}
	p := newPadding(b)
	p.mover = k.mover(b.In[0].DType)
	return k.share(p.axes[0].kept, 2*b.Out[0].Type().Size(), func(c *sdk.Call, _ *compute.Worker, lo, hi int) {
		value := zero[:]
		if len(c.In) > 1 {
			value = c.In[1].Bytes
		}
		for i := lo; i < hi; i++ {
			p.pad(c, value, 1, i*p.axes[0].dstStride, p.start+i*p.axes[0].srcStride)
		}
	}), nil
}

func newPadding(b *sdk.Binding) *padding {
	in, out, rank := b.In[0], b.Out[0], len(b.In[0].Shape)
	whole := padAxis{kept: 1, srcStride: in.Shape.Len(), dstStride: out.Shape.Len()}
	p := &padding{axes: append(make([]padAxis, 0, rank+3), whole), mode: b.Op.Mode}
	joinable := true // the axis before is neither padded nor cut
	for axis, size := range in.Shape {
		before, after := b.Op.Pads[axis], b.Op.Pads[rank+axis]
		kept := size + min(before, 0) + min(after, 0)
		a := padAxis{max(before, 0), kept, max(after, 0), in.Strides[axis], out.Strides[axis]}
		p.start -= min(before, 0) * a.srcStride
		plain, previous := before == 0 && after == 0, &p.axes[len(p.axes)-1]
		switch {
		case plain && joinable:
			previous.kept, previous.srcStride, previous.dstStride = previous.kept*size, a.srcStride, a.dstStride
		case plain && p.mode == 0:
			*previous = padAxis{previous.before * size, previous.kept * size, previous.after * size, a.srcStride, a.dstStride}
		default:
			p.axes, joinable = append(p.axes, a), plain
		}
	}
	if len(p.axes) == 1 { // nothing is padded
		p.axes = []padAxis{whole, p.axes[0]}
		p.axes[1].srcStride, p.axes[1].dstStride = 1, 1
	}
	if len(p.axes) == 2 { // the first axis becomes the rows
		p.axes = []padAxis{whole, p.axes[0], p.axes[1]}
	}
	return p
}

// pad writes the block of the result that starts at element to, from this axis on. It does the
// kept part first, from which the modes copy.
func (p *padding) pad(c *sdk.Call, value []byte, axis, to, from int) {
	a, size := p.axes[axis], p.mover.Size
	middle := to + a.before*a.dstStride
	if axis == len(p.axes)-2 {
		p.padRows(c, value, middle, from)
	} else {
		for i := range a.kept {
			p.pad(c, value, axis+1, middle+i*a.dstStride, from+i*a.srcStride)
		}
	}
	slabs := func(i, n int) []byte { return c.Out[0].Bytes[(middle+i*a.dstStride)*size:][:n*a.dstStride*size] }
	for _, side := range a.sides() {
		if p.mode == 0 {
			p.mover.Fill(slabs(side.first, side.count), value)
			continue
		}
		for i := side.first; i < side.first+side.count; i++ {
			copy(slabs(i, 1), slabs(p.source(i, a.kept), 1))
		}
	}
}

// side is the pads at one end of an axis, counted from the first kept element.
type side struct{ first, count int }

func (a padAxis) sides() [2]side { return [2]side{{-a.before, a.before}, {a.kept, a.after}} }

// padRows does the last axis for the kept rows of the one before.
func (p *padding) padRows(c *sdk.Call, value []byte, to, from int) {
	rows, cols := p.axes[len(p.axes)-2], p.axes[len(p.axes)-1]
	batch := max(4*tileElements/rows.dstStride, 1)
	for row := 0; row < rows.kept; row += batch {
		count := min(batch, rows.kept-row)
		column := func(j int) vec.Grid {
			start := to + row*rows.dstStride + cols.before + j
			return vec.Grid{Data: c.Out[0].Bytes, Start: start, Row: rows.dstStride, Col: 1}
		}
		if p.mode == 0 && cols.before+cols.after > 0 {
			p.mover.Fill(c.Out[0].Bytes[column(-cols.before).Start*p.mover.Size:][:count*rows.dstStride*p.mover.Size], value)
		}
		if cols.kept > 0 {
			src := vec.Grid{Data: c.In[0].Bytes, Start: from + row*rows.srcStride, Row: rows.srcStride, Col: 1}
			p.mover.Copy(column(0), src, count, cols.kept)
		}
		for _, side := range cols.sides() {
			for j, end := side.first, side.first+side.count; p.mode != 0 && j < end; {
				src, n := column(p.source(j, cols.kept)), 1
				src.Col = p.source(j+1, cols.kept) - p.source(j, cols.kept)
				for j+n < end && p.source(j+n, cols.kept) == p.source(j, cols.kept)+n*src.Col {
					n++
				}
				p.mover.Copy(column(j), src, count, n)
				j += n
			}
		}
	}
}

// source returns which of the kept elements a mode puts at position i.
func (p *padding) source(i, kept int) int {
	switch {
	case p.mode == op.PadEdge || kept == 1:
		return min(max(i, 0), kept-1)
	case p.mode == op.PadWrap:
		return (i%kept + kept) % kept
	}
	last := kept - 1
	return last - abs(abs(i)%(2*last)-last)
}
