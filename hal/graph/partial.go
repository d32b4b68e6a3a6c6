package graph

import (
	"slices"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/reference"
	"github.com/gohal/gohal/hal/tensor"
)

// Shape arithmetic usually mixes known sizes with dynamic ones. Following the known elements
// through it keeps the channels of a reshaped tensor known although its batch is not.

// maxPartial is the most elements that are followed.
const maxPartial = 64

const partialTypes tensor.DTypeSet = 1<<tensor.Int32 | 1<<tensor.Int64 | 1<<tensor.Bool

func (v *Value) followed() bool {
	return partialTypes.Has(v.DType()) && v.typ.Static() && v.Shape().Len() <= maxPartial
}

// elements returns those of a small value of known shape; any may be op.Unknown.
func (v *Value) elements() []int {
	switch {
	case v.Const != nil:
		return v.Const.Ints()
	case v.partial != nil:
		return v.partial
	}
	return slices.Repeat([]int{op.Unknown}, v.Shape().Len())
}

// partialResult returns the elements of the node's result, or nil if it knows none.
func partialResult(n *Node) []int {
	out, kind := n.Out[0], n.Op.Kind
	if !out.followed() {
		return nil
	}
	if kind == op.ShapeOf {
		sizes := append([]int{}, n.In[0].Shape()...)
		for axis, size := range sizes {
			if size == tensor.Dynamic {
				sizes[axis] = op.Unknown
			}
		}
		return sizes
	}
	switch {
	case slices.ContainsFunc(n.In, func(v *Value) bool { return !v.followed() }):
		return nil
	case kind.Class == op.Elementwise && out.Rank() <= 1:
		return partialArithmetic(n)
	case onlyMoves(kind):
		return partialMove(n, (*Value).elements)
	}
	return nil
}

func onlyMoves(kind *op.Kind) bool {
	return kind.Class == op.View && kind != op.BitCast || kind == op.Concat || kind == op.Gather
}

// partialMove runs an operator that only moves elements, and so moves the unknown ones too. An
// unknown index is out of range, which gives nil.
func partialMove(n *Node, elements func(*Value) []int) []int {
	in := make([]*tensor.Tensor, len(n.In))
	for i, v := range n.In {
		in[i] = fromInts(tensor.TypeOf(tensor.Int64, v.Shape()...), elements(v))
	}
	out, err := reference.Apply(n.Op, in...)
	if err != nil {
		return nil
	}
	return out[0].Ints()
}

func partialArithmetic(n *Node) []int {
	result := n.Out[0].elements()
	for i := range result {
		var in []*tensor.Tensor
		for _, v := range n.In {
			elements := v.elements()
			if element := elements[i%len(elements)]; element != op.Unknown {
				in = append(in, fromInts(tensor.TypeOf(v.DType()), []int{element}))
			}
		}
		if len(in) < len(n.In) {
			continue
		}
		if out, err := reference.Apply(n.Op, in...); err == nil {
			result[i] = int(out[0].Int(0))
		}
	}
	return result
}

func fromInts(t tensor.Type, elements []int) *tensor.Tensor {
	out := tensor.New(t)
	for i, element := range elements {
		out.SetInt(i, int64(element))
	}
	return out
}
