package testgraph

import (
	"math"
	"slices"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func resize(g *generator, x value) value {
	axis := len(x.sizes) - 1
	p := op.Params{Axes: []int{axis}, Scales: []float64{2}, Mode: op.Mode(g.pick(0, int(op.ResizeLinear)))}
	return g.changed(g.op(op.Resize, p, x.Value), x, 2, axis)
}

func pad(g *generator, x value) value {
	axis := g.axis(x)
	p := op.Params{Axes: []int{axis}, Pads: []int{g.IntN(2), 1}, Mode: op.Mode(g.pick(0, 0, int(op.PadEdge)))}
	return g.changed(g.op(op.Pad, p, x.Value), x, 3, axis)
}

func transpose(g *generator, x value) value {
	order := g.Perm(len(x.sizes))
	y := value{Value: g.op(op.Transpose, op.Params{Axes: order}, x.Value)}
	for _, axis := range order {
		y.sizes = append(y.sizes, x.sizes[axis])
	}
	return y
}

func slice(g *generator, x value) value {
	axis := g.axis(x)
	p := op.Params{Axes: []int{axis}, Starts: []int{max(x.sizes[axis], 0) / 3}, Ends: []int{math.MaxInt}}
	if p.Strides = []int{g.pick(1, 2)}; g.IntN(3) == 0 {
		p.Starts, p.Ends, p.Strides = []int{-1}, []int{math.MinInt}, []int{-1}
	}
	return g.changed(g.op(op.Slice, p, x.Value), x, 1, axis)
}

// merge joins two axes by shape arithmetic, and may split them again after another layer.
func merge(g *generator, x value) value {
	if len(x.sizes) < 2 {
		return value{}
	}
	axis := g.IntN(len(x.sizes) - 1)
	var sizes []*graph.Value
	for i := range x.sizes {
		sizes = append(sizes, g.size(x, i))
	}
	joined := g.Do(op.Mul, sizes[axis], sizes[axis+1])
	if g.IntN(2) == 0 {
		joined = ints(-1)
	}
	y := value{Value: g.shaped(op.Reshape, x.Value, g.Do(op.Concat, slices.Replace(sizes, axis, axis+2, joined)...))}
	size := y.Shape()[axis]
	if size == tensor.Dynamic {
		size = g.dynamic(g.elements(x.sizes[axis : axis+2]))
	}
	y.sizes = slices.Replace(slices.Clone(x.sizes), axis, axis+2, size)
	if len(y.sizes) < 2 || g.IntN(2) == 0 {
		return x.holding(g.shaped(op.Reshape, unary(g, y).Value, g.Do(op.ShapeOf, x.Value)))
	}
	return y
}

// expand adds an axis of size 1, or stretches a mean back to x's shape.
func expand(g *generator, x value) value {
	axis := g.axis(x)
	p := op.Params{Axes: []int{axis}}
	if len(x.sizes) < 4 && g.IntN(2) == 0 {
		return value{Value: g.op(op.Unsqueeze, p, x.Value), sizes: slices.Insert(slices.Clone(x.sizes), axis, 1)}
	}
	mean := g.op(op.Unsqueeze, p, g.op(op.ReduceMean, p, x.Value))
	return x.holding(g.shaped(op.Expand, mean, g.Do(op.ShapeOf, x.Value)))
}

func concat(g *generator, x value) value {
	axis := g.axis(x)
	in := []*graph.Value{x.Value, unary(g, x).Value, g.sibling(x)}
	return g.changed(g.op(op.Concat, op.Params{Axis: axis}, in[:g.pick(2, 3)]...), x, 3, axis)
}

func gather(g *generator, x value) value {
	axis, indices := g.axis(x), make([]int64, 1+g.IntN(4))
	for i := range indices {
		size := int64(max(x.sizes[axis], 1))
		indices[i] = g.Int64N(2*size) - size
	}
	return g.changed(g.op(op.Gather, op.Params{Axis: axis}, x.Value, ints(indices...)), x, 1, axis)
}
