package kernels

import (
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

const (
	windowWords = 3 * 9 // of a Window

	// narrowGroup is the most result channels in a group for which a convolution stays direct:
	// a tile would be nearly empty. Depthwise convolutions have one.
	narrowGroup = 4
)

// window is the Window of an operator, which gives results of this shape.
func (p *plan) window(results tensor.Shape) fields {
	o, sizes, rank := p.op, p.in[0].Shape[2:], len(results)-2
	var list fields
	for axis := rank - 1; axis >= 0; axis-- {
		if max(sizes[axis], results[2+axis], o.Window[axis]*o.Dilations[axis]) > math.MaxInt32/2 {
			p.err = hal.ErrUnsupported.Errorf("a spatial axis or a window is longer than %d", math.MaxInt32/2)
		}
		list = append(list, divisor(results[2+axis]), divisor(o.Window[axis]),
			sizes[axis], o.Strides[axis], o.Dilations[axis], o.Pads[axis], o.Pads[rank+axis])
	}
	for range 3 - rank {
		list = append(list, divisor(1), divisor(1), 1, 1, 1, 0, 0)
	}
	return list
}

func imagesOf(shape tensor.Shape) result { return result{shape: shape, channelAxes: [2]int{1, 2}} }

// slide launches a kernel of window.cu.
func (p *plan) slide(name string, shape tensor.Shape, output fields) {
	x, groups := p.in[0], max(p.op.Groups, 1)
	p.launchEach(p.module("window"), name, shape.Len(), x, p.optional(1), output, p.window(shape),
		codeOf(p.op.Kind, 0), p.op.CountPads, x.Shape[1], x.Shape[1]/groups, tensor.Shape(p.op.Window).Len(),
		divisor(shape[1]/groups))
}

func (p *plan) pool() {
	shape := p.out[0].Shape
	p.slide("pool", shape, imagesOf(shape).output(p.out[0], epilogue{}))
}

// convEpilogue treats a convolution's bias as the first of its addends.
func (p *plan) convEpilogue() epilogue {
	addends := slices.Clone(p.in[2:])
	if len(addends) > 0 && p.op.Kind != fusedConv {
		ones := slices.Repeat([]int{1}, len(p.in[0].Shape)-2)
		addends[0].Layout = tensor.Dense(tensor.TypeOf(addends[0].DType, slices.Concat(addends[0].Shape, ones)...))
	}
	return p.epilogue(addends)
}

func (p *plan) convTranspose() {
	shape := p.out[0].Shape
	p.finishWithin(imagesOf(shape), p.convEpilogue(), func(_ operand, output fields) {
		p.slide("convolveTransposed", shape, output)
	})
}

func (p *plan) conv() {
	x, weights, params := p.in[0], p.in[1], p.op.Params
	shapes, err := op.Conv.Shapes(&params, []tensor.Type{x.Type(), weights.Type()}) // addends may stretch it
	if err != nil {
		p.err = err
		return
	}
	shape := shapes[0]
	groups, volume := p.op.Groups, x.Shape[2:].Len()
	rows, depth := shape[1]/groups, weights.Shape[1:].Len()
	p.flops = 2 * float64(shape.Len()) * float64(depth)
	grouped := func(stride int) tensor.Layout { return tensor.Layout{Shape: []int{groups}, Strides: []int{stride}} }

	p.finishWithin(imagesOf(shape), p.convEpilogue(), func(_ operand, output fields) {
		if rows <= narrowGroup && depth <= 1024 {
			p.slide("convolve", shape, output)
			return
		}
		w := product{
			left: matrices{weights.pointer, grouped(rows * depth), rows, depth, depth, 1},
			right: matrices{
				pointer: x.pointer, batch: grouped(weights.Shape[1] * volume), rows: depth, columns: shape.Len() / shape[1],
				rowStride: volume, columnStride: x.Shape[1] * volume,
			},
			output: output, window: p.window(shape),
		}
		if p.pointwise() && shape[0] == 1 { // the image is the right matrix
			w.right.columnStride, w.window = 1, nil
		}
		p.multiply(w)
	})
}

func (p *plan) pointwise() bool {
	return slices.Max(p.op.Window) == 1 && slices.Max(p.op.Strides) == 1 && slices.Max(p.op.Pads) == 0
}
