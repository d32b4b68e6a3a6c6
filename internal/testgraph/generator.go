package testgraph

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// maxElements is the size past which a value is not kept.
const maxElements = 6000

// value is one of the graph's, with its sizes. A negative size labels a dynamic one, which is
// at least 1; equal labels are equal sizes.
type value struct {
	*graph.Value
	sizes tensor.Shape
	read  bool
}

type generator struct {
	*graph.Builder
	*rand.Rand
	options Options
	pool    []*value
	bounds  *[]int // the most that each label, negated, stands for
	depth   int
}

// A layer returns a function of x, or nothing if it does not suit x.
type layer func(g *generator, x value) value

// grow adds one value to the pool, mostly from the latest so that the graph gets deep.
func (g *generator) grow() {
	layers := []layer{
		unary, unary, binary, binary, spelledOut, softmax, layerNorm, matMul, attention, conv, conv, convTranspose,
		pool, resize, pad, transpose, slice, merge, expand, reduce, concat, gather,
	}
	if !g.options.NoControl {
		layers = append(layers, branch, loop)
	}
	for {
		x := g.pool[len(g.pool)-1]
		if g.IntN(3) == 0 {
			x = g.pool[g.IntN(len(g.pool))]
		}
		y := layers[g.IntN(len(layers))](g, *x)
		if y.Value != nil && y.Value != x.Value && g.elements(y.sizes) <= maxElements {
			x.read, y.read, g.pool = true, false, append(g.pool, &y)
			return
		}
	}
}

func (g *generator) input(name string, sizes ...int) {
	t, dims := tensor.TypeOf(tensor.Float32), make([]string, len(sizes))
	for axis, size := range sizes {
		if t.Shape = append(t.Shape, max(size, tensor.Dynamic)); size < 0 {
			dims[axis] = "size" + strconv.Itoa(-size)
		}
	}
	g.pool = append(g.pool, &value{Value: g.Input(name, t, dims...), sizes: sizes})
}

// dynamic returns a new label.
func (g *generator) dynamic(bound int) int {
	*g.bounds = append(*g.bounds, bound)
	return 1 - len(*g.bounds)
}

func (g *generator) bound(size int) int {
	if size < 0 {
		return (*g.bounds)[-size]
	}
	return size
}

func (g *generator) elements(sizes tensor.Shape) int {
	count := 1
	for _, size := range sizes {
		count *= g.bound(size)
	}
	return count
}

// changed describes y, which has x's sizes but on some axes. Where those are dynamic, they are at
// most growth times as large.
func (g *generator) changed(y *graph.Value, x value, growth int, axes ...int) value {
	sizes := slices.Clone(x.sizes)
	for _, axis := range axes {
		if sizes[axis] = y.Shape()[axis]; sizes[axis] == tensor.Dynamic {
			sizes[axis] = g.dynamic(growth * g.bound(x.sizes[axis]))
		}
	}
	return value{Value: y, sizes: sizes}
}

func (x value) holding(v *graph.Value) value { return value{Value: v, sizes: x.sizes} }

func (g *generator) pick(choices ...int) int { return choices[g.IntN(len(choices))] }

func (g *generator) kind(choices ...*op.Kind) *op.Kind { return choices[g.IntN(len(choices))] }

func (g *generator) axis(x value) int { return g.IntN(len(x.sizes)) }

func (g *generator) op(kind *op.Kind, p op.Params, in ...*graph.Value) *graph.Value {
	return g.Apply(op.Op{Kind: kind, Params: p}, in...)
}

func (g *generator) with(kind *op.Kind, x *graph.Value, number float64) *graph.Value {
	return g.Do(kind, x, graph.Constant(tensor.ScalarOf(x.DType(), number)))
}

// weights returns a constant that keeps a sum of this many products near the size of one operand.
func (g *generator) weights(terms int, shape ...int) *graph.Value {
	return graph.Constant(uniform(g.Rand, 1.5/math.Sqrt(float64(terms)), shape))
}

// size returns that of one axis, as a vector of one element.
func (g *generator) size(x value, axis int) *graph.Value {
	return g.Do(op.Gather, g.Do(op.ShapeOf, x.Value), ints(int64(axis)))
}

func ints(values ...int64) *graph.Value { return graph.Constant(tensor.Of(values)) }

// shaped applies a Reshape or an Expand to a shape that the graph computes.
func (g *generator) shaped(kind *op.Kind, x, shape *graph.Value) *graph.Value {
	late := []graph.Late{{Param: op.ParamShape, Value: shape}}
	return g.Add(graph.Node{Op: op.Op{Kind: kind}, In: []*graph.Value{x}, Late: late})[0]
}

// sibling returns a value of the pool with x's sizes.
func (g *generator) sibling(x value) *graph.Value {
	for _, i := range g.Perm(len(g.pool)) {
		if other := g.pool[i]; other.sizes.Equal(x.sizes) {
			return other.Value
		}
	}
	return x.Value
}

// body applies a few layers that keep x's shape, in a body's builder.
func (g *generator) body(b *graph.Builder, x value) *graph.Value {
	inner := *g
	inner.Builder, inner.depth = b, g.depth+1
	layers := []layer{unary, binary, binary, softmax, layerNorm}
	if inner.depth < 2 {
		layers = append(layers, branch)
	}
	for range 1 + g.IntN(3) {
		if y := layers[g.IntN(len(layers))](&inner, x); y.Value != nil {
			x = y
		}
	}
	return x.Value
}

// branch decides on a size, or on an input's element, which no rounding can move.
func branch(g *generator, x value) value {
	condition := g.with(op.Less, g.size(x, g.axis(x)), 3)
	if g.IntN(2) == 0 {
		first := op.Params{Starts: []int{0, 0, 0}, Ends: []int{1, 1, 1}}
		condition = g.with(op.Less, g.op(op.Slice, first, g.pool[1].Value), 0)
	}
	side := func(b *graph.Builder) []*graph.Value { return []*graph.Value{g.body(b, x)} }
	return x.holding(g.If(condition, side, side)[0])
}

func loop(g *generator, x value) value {
	limit, stop := g.with(op.Min, g.size(x, 0), 3), float64(g.IntN(3))
	out := g.Loop(limit, graph.Constant(tensor.Scalar(true)), []*graph.Value{x.Value},
		func(b *graph.Builder, iteration *graph.Value, carried []*graph.Value) []*graph.Value {
			next := b.Do(op.Tanh, g.body(b, x.holding(carried[0])))
			again := b.Do(op.Less, iteration, graph.Constant(tensor.ScalarOf(tensor.Int64, stop)))
			return []*graph.Value{again, next, b.Do(op.Neg, next)}
		})
	if g.IntN(2) == 0 {
		return x.holding(out[0])
	}
	return x.holding(g.op(op.ReduceMean, op.Params{Axes: []int{0}}, out[1]))
}
