package graph

import (
	"maps"
	"math"
	"slices"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// foldScales folds the constant scales and shifts that follow a linear operator into its weights
// and bias, and elementwise operators that follow a lookup into its table.
func foldScales() Rule {
	// The operand that stands for each old node which was folded away.
	absorbed := map[*Node]*Value{}
	return func(w *Rewriter, n *Node) []*Value {
		if operand := absorbed[n]; operand != nil {
			delete(absorbed, n) // a loop's body may be rewritten again
			return only(w.Value(operand))
		}
		if !n.plain() {
			return nil
		}
		if n.Op.Kind.Class == op.Elementwise {
			return only(hoistIntoTable(w, n))
		}
		axis := channelAxis(n)
		if axis < 0 {
			return nil
		}
		a := affineAfter(w, n.Out[0], axis)
		if len(a.nodes) == 0 {
			return nil
		}
		folded := a.foldInto(w.Builder, w.Translate(n))
		if folded != nil {
			maps.Copy(absorbed, a.nodes)
		}
		return only(folded)
	}
}

// channelAxis returns the axis of the node's result along which it has constant weights, or -1.
func channelAxis(n *Node) int {
	axis := n.Out[0].Rank() - 1
	switch n.Op.Kind {
	case op.Conv, op.ConvTranspose:
		axis = min(axis, 1)
	case op.MatMul, op.LayerNorm, op.RMSNorm:
	default:
		return -1
	}
	if axis < 0 || n.Out[0].Shape()[axis] < 1 || n.Out[0].Shape()[axis] > maxChannels ||
		!tensor.Floats.Has(n.Out[0].DType()) || slices.ContainsFunc(n.In[1:], func(v *Value) bool { return v.Const == nil }) {
		return -1
	}
	return axis
}

// maxChannels bounds the memory that a declared size can make this pass take.
const maxChannels = 1 << 20

// affine is x*scale + shift, with one of each for every channel.
type affine struct {
	scale, shift []float64
	nodes        map[*Node]*Value // those that it replaces, each with its operand x
}

// affineAfter gathers the arithmetic with constants that alone reads v, and what that gives.
func affineAfter(w *Rewriter, v *Value, axis int) affine {
	a, channels := affine{nodes: map[*Node]*Value{}}, v.Shape()[axis]
	for {
		readers := w.Readers(v)
		if len(readers) != 1 || readers[0] == nil || !readers[0].plain() {
			return a
		}
		n := readers[0]
		switch kind := n.Op.Kind; kind {
		case op.Squeeze:
			if len(n.Op.Axes) == 0 || slices.Min(n.Op.Axes) <= axis {
				return a
			}
		case op.Add, op.Sub, op.Mul, op.Div:
			first := n.In[0] == v
			c := n.In[1-slices.Index(n.In, v)]
			if !variesOnlyAlong(c, axis, v.Rank()) || c.Const.Len() > channels || kind == op.Div && !first {
				return a
			}
			if a.scale == nil {
				a.scale, a.shift = slices.Repeat([]float64{1}, channels), make([]float64, channels)
			}
			a.then(kind, first, c.Const)
			a.nodes[n] = v
		default:
			return a
		}
		v = n.Out[0]
	}
}

// then applies one more operator, whose first or second operand is the value so far.
func (a *affine) then(kind *op.Kind, first bool, constant *tensor.Tensor) {
	values := constant.Floats()
	for i := range a.scale {
		switch c := values[i%len(values)]; {
		case kind == op.Add:
			a.shift[i] += c
		case kind == op.Sub && first:
			a.shift[i] -= c
		case kind == op.Sub:
			a.scale[i], a.shift[i] = -a.scale[i], c-a.shift[i]
		case kind == op.Mul:
			a.scale[i], a.shift[i] = a.scale[i]*c, a.shift[i]*c
		default:
			a.scale[i], a.shift[i] = a.scale[i]/c, a.shift[i]/c
		}
	}
}

// foldInto adds a node like n that computes the affine function too, or returns nil if its
// weights or bias would overflow.
func (a *affine) foldInto(b *Builder, n Node) *Value {
	dtype := n.In[0].DType()
	if len(n.In) == 1 { // a normalization with no scale yet
		n.In = append(n.In, vector(dtype, slices.Repeat([]float64{1}, len(a.scale))))
	}
	if len(n.In) > 2 {
		for i, bias := range n.In[2].Const.Floats() {
			a.shift[i] += bias * a.scale[i]
		}
	}
	weights, bias := a.scaled(b, &n), vector(dtype, a.shift)
	if weights == nil || !finite(bias) {
		return nil
	}
	switch {
	case !slices.ContainsFunc(a.shift, func(shift float64) bool { return shift != 0 }):
		return b.Apply(n.Op, n.In[0], weights)
	case n.Op.Kind == op.MatMul:
		return b.Do(op.Add, b.Apply(n.Op, n.In[0], weights), bias)
	}
	return b.Apply(n.Op, n.In[0], weights, bias)
}

// scaled returns the node's weights times the scale, or nil.
func (a *affine) scaled(b *Builder, n *Node) *Value {
	weights := n.In[1]
	if !slices.ContainsFunc(a.scale, func(scale float64) bool { return scale != 1 }) {
		return weights
	}
	shape, wide := weights.Shape(), weights.DType()
	if wide == tensor.Float16 && slices.ContainsFunc(a.scale, func(s float64) bool { return math.Abs(s) < 0x1p-6 }) {
		return nil // usual weights would become subnormal, and lose their precision
	}
	if tensor.Halves.Has(wide) {
		wide = tensor.Float32
	}
	scale := vector(wide, a.scale)
	switch groups := n.Op.Groups; n.Op.Kind {
	case op.Conv:
		weights, scale = b.reshape(weights, shape[0], shape[1:].Len()), b.reshape(scale, shape[0], 1)
	case op.ConvTranspose:
		weights = b.reshape(weights, groups, shape[0]/groups, shape[1], shape[2:].Len())
		scale = b.reshape(scale, groups, 1, shape[1], 1)
	}
	if weights = b.cast(b.Do(op.Mul, b.cast(weights, wide), scale), weights.DType()); !finite(weights) {
		return nil
	}
	return b.reshape(weights, shape...)
}

func vector(dtype tensor.DType, values []float64) *Value {
	t := tensor.New(tensor.TypeOf(dtype, len(values)))
	for i, v := range values {
		t.SetFloat(i, v)
	}
	return Constant(t)
}
