package lower

import (
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host/onnx/internal/pb"
)

func constantOperators() table {
	return table{
		"Constant":        {0, 0, "value sparse_value value_float value_floats value_int value_ints", one(constant)},
		"ConstantOfShape": {1, 1, "value", one(constantOfShape)},
		"Range":           {3, 3, "", wide(countRange)},
		"EyeLike":         {1, 1, "dtype k", one(eyeLike)},
		"OneHot":          {3, 3, "axis", one(oneHot)},
	}
}

// constant returns the value of a stored tensor.
func (s *scope) constant(stored *pb.Tensor) value {
	if stored.Indices != nil {
		return s.sparse(stored)
	}
	if s.constants[stored] == nil {
		t, err := stored.Load(s.fetch)
		if err != nil {
			cause := tensor.AsError(err)
			if cause.Code != tensor.ErrUnsupported && stored.External == nil {
				cause.Message = "tensor " + quote(stored.Name) + ": " + cause.Message
			}
			panic(failure{cause})
		}
		s.constants[stored] = graph.Constant(t)
	}
	return s.constants[stored]
}

// sparse leaves it to the graph to spread the values out, so that a small file which names a huge
// shape costs nothing here.
func (s *scope) sparse(stored *pb.Tensor) value {
	t, elements, indices := must(stored.Type()), s.constant(stored.Values), s.constant(stored.Indices)
	if indices.Rank() == 2 {
		indices = s.reduce(op.ReduceSum, s.times(indices, s.vec(t.Shape.Strides())), 1)
	}
	return s.reshape(s.scatter(s.zeros(t.DType, t.Shape.Len()), indices, elements, 0, 0), []int(t.Shape))
}

func constant(n *node) value {
	switch {
	case n.has("value"):
		return n.constant(n.attribute("value", pb.AttrTensor).Tensor)
	case n.has("sparse_value"):
		return n.constant(n.attribute("sparse_value", pb.AttrSparseTensor).Tensor)
	case n.has("value_float"):
		return typed(tensor.Float32, n.float("value_float", 0))
	case n.has("value_floats"):
		return graph.Constant(tensor.Of(n.floats("value_floats")))
	case n.has("value_int"):
		return integer(n.int("value_int", 0))
	case n.has("value_ints"):
		return n.vec(n.ints("value_ints"))
	}
	panic(invalid("it has no value"))
}

func constantOfShape(n *node) value {
	element := typed(tensor.Float32, 0)
	if a := n.attribute("value", pb.AttrTensor); a != nil {
		element = n.scalar(n.constant(a.Tensor))
	}
	if element.Const == nil {
		panic(invalid("the value must be a dense tensor"))
	}
	return n.filled(element, n.in[0])
}

func countRange(n *node) value {
	start, limit, delta := n.scalar(n.in[0]), n.scalar(n.in[1]), n.scalar(n.in[2])
	var count value
	if tensor.Floats.Has(start.DType()) {
		steps := n.over(n.cast(n.minus(limit, start), tensor.Float64), n.cast(delta, tensor.Float64))
		count = n.toInt64(n.do(op.Ceil, steps))
	} else {
		step := n.toInt64(delta)
		count = n.over(n.plus(n.minus(n.toInt64(limit), n.toInt64(start)), n.minus(step, n.do(op.Sign, step))), step)
	}
	return n.plus(n.times(n.castLike(n.iota(n.do(op.Max, count, 0)), start), delta), start)
}

// diagonals returns, for the last two axes of x, how far each element is above the main diagonal.
func (b builder) diagonals(x value) value {
	return b.minus(b.iota(b.size(x, -1)), b.iota(b.size(x, -2), 1))
}

func eyeLike(n *node) value {
	x := n.withRank(n.in[0], 2)
	return n.cast(n.equal(n.diagonals(x), n.int("k", 0)), n.dtype("dtype", x.DType()))
}

func oneHot(n *node) value {
	depth, choices := n.toInt64(n.scalar(n.in[1])), n.flat(n.in[2])
	indices, axis, after := n.fromFront(n.in[0], depth), n.int("axis", -1), 0
	if axis != -1 {
		after = rank(indices) - axisAmong(rank(indices)+1, axis)
	}
	hot := n.equal(n.unsqueeze(indices, axis), n.iota(depth, ones(after)))
	return n.where(hot, n.pick(choices, 0, 1), n.pick(choices, 0, 0))
}
