package lower

import (
	"math"
	"slices"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// A size is an int64 scalar, which is a constant wherever shapes are known. So one lowering serves
// static and dynamic shapes.

// toEnd as the end of a slice keeps all that follows.
const toEnd = math.MaxInt

// rank returns the number of axes, for lowerings that cannot do without.
func rank(x value) int {
	if x.Rank() < 0 {
		panic(unsupported("the number of axes of an operand must be known before the model runs"))
	}
	return x.Rank()
}

// rankAtLeast is [rank] for an operand that needs some axes.
func rankAtLeast(x value, least int) int {
	if rank(x) < least {
		panic(invalid("an operand is %v, and needs at least %d axes", x.Type(), least))
	}
	return x.Rank()
}

// axisOf returns an axis of x counted from the front.
func axisOf(x value, axis int) int { return axisAmong(rank(x), axis) }

func axisAmong(rank, axis int) int {
	if axis < -rank || axis >= rank {
		panic(invalid("axis %d is out of range for %d axes", axis, rank))
	}
	return (axis + rank) % rank
}

// staticSize returns the size of an axis, or tensor.Dynamic.
func staticSize(x value, axis int) int {
	if x.Rank() < 0 {
		return tensor.Dynamic
	}
	return x.Shape()[axisOf(x, axis)]
}

// span returns the integers from start up to end.
func span(start, end int) []int {
	list := make([]int, max(end-start, 0))
	for i := range list {
		list[i] = start + i
	}
	return list
}

func ones(count int) []int { return slices.Repeat([]int{1}, count) }

// withRank returns x, which the operator defines to have this many axes, with that known.
func (b builder) withRank(x value, axes int) value {
	if x.Rank() < 0 {
		return b.apply(op.Reshape, op.Params{Shape: make([]int, axes), Inherit: true}, x)
	}
	if x.Rank() != axes {
		panic(invalid("an operand is %v, and must have %d axes", x.Type(), axes))
	}
	return x
}

func (b builder) shape(x value) value { return b.do(op.ShapeOf, x) }

func (b builder) size(x value, axis int) value {
	if size := staticSize(x, axis); size != tensor.Dynamic {
		return integer(size)
	}
	return b.gather(b.shape(x), integer(axis), 0)
}

// sizes returns those of the axes from start up to end, as a vector. Both may count from the end.
func (b builder) sizes(x value, start, end int) value { return b.slice(b.shape(x), 0, start, end) }

// volume returns the product of [builder.sizes].
func (b builder) volume(x value, start, end int) value { return b.product(b.sizes(x, start, end)) }

func (b builder) product(sizes value) value { return b.reduce(op.ReduceProd, sizes) }

// vec joins ints, lists of ints, scalars and vectors into an int64 vector.
func (b builder) vec(items ...any) value {
	var parts []value
	run := []int64{}
	flush := func() {
		if len(run) > 0 || len(parts) == 0 {
			parts, run = append(parts, graph.Constant(tensor.Of(run))), nil
		}
	}
	for _, item := range items {
		switch item := item.(type) {
		case int:
			run = append(run, int64(item))
		case []int:
			for _, v := range item {
				run = append(run, int64(v))
			}
		default:
			v := b.flat(b.toInt64(item.(value)))
			if len(run) > 0 {
				flush()
			}
			parts = append(parts, v)
		}
	}
	if flush(); len(parts) == 1 {
		return parts[0]
	}
	return b.concat(0, parts...)
}

// element returns one of a vector, as a scalar.
func (b builder) element(vector value, i int) value { return b.gather(vector, integer(i), 0) }

// scalar returns a tensor of one element without its axes.
func (b builder) scalar(x value) value {
	if x.Rank() == 0 {
		return x
	}
	return b.apply(op.Reshape, op.Params{}, x)
}

func (b builder) flat(x value) value {
	if x.Rank() == 1 {
		return x
	}
	return b.apply(op.Reshape, op.Params{Shape: []int{-1}}, x)
}

// reshape gives x the sizes that [builder.vec] makes of the items.
func (b builder) reshape(x value, sizes ...any) value {
	return b.applyLate(op.Reshape, op.Params{}, x, param(op.ParamShape, b.vec(sizes...)))
}

func (b builder) expand(x value, sizes ...any) value {
	return b.applyLate(op.Expand, op.Params{}, x, param(op.ParamShape, b.vec(sizes...)))
}

// filled returns a tensor of the given sizes, each element the scalar constant.
func (b builder) filled(constant value, sizes ...any) value {
	fill := op.FillWith(constant.Const, nil)
	return b.emit(op.Fill, fill.Params, nil, param(op.ParamShape, b.vec(sizes...)))[0]
}

func (b builder) zeros(dtype tensor.DType, sizes ...any) value {
	return b.filled(typed(dtype, 0), sizes...)
}

// iota returns an int64 tensor of the given sizes that counts from 0.
func (b builder) iota(sizes ...any) value {
	return b.emit(op.Iota, op.Params{To: tensor.Int64}, nil, param(op.ParamShape, b.vec(sizes...)))[0]
}

// positions counts along one axis of x, in a shape that broadcasts against x.
func (b builder) positions(x value, axis int) value {
	return b.iota(b.size(x, axis), ones(rank(x)-1-axisOf(x, axis)))
}

func (b builder) unsqueeze(x value, axes ...int) value {
	if len(axes) == 0 {
		return x
	}
	return b.apply(op.Unsqueeze, op.Params{Axes: axes}, x)
}

// trailing adds axes of size 1 at the end.
func (b builder) trailing(x value, count int) value { return b.unsqueeze(x, span(-count, 0)...) }

func (b builder) squeeze(x value, axes ...int) value {
	if len(axes) == 0 {
		return x
	}
	return b.apply(op.Squeeze, op.Params{Axes: axes}, x)
}

func (b builder) transpose(x value, order ...int) value {
	return b.apply(op.Transpose, op.Params{Axes: order}, x)
}

// moveAxis takes an axis to another place, and keeps the order of the rest.
func (b builder) moveAxis(x value, from, to int) value {
	if from == to {
		return x
	}
	from, to = axisOf(x, from), axisOf(x, to)
	return b.transpose(x, slices.Insert(slices.Delete(span(0, x.Rank()), from, from+1), to, from)...)
}

// slice keeps part of an axis. The bounds are ints or sizes.
func (b builder) slice(x value, axis int, start, end operand) value {
	return b.applyLate(op.Slice, op.Params{Axes: []int{axis}}, x,
		param(op.ParamStarts, b.vec(start)), param(op.ParamEnds, b.vec(end)))
}

// pick returns position i of an axis, without that axis, as a view.
func (b builder) pick(x value, axis, i int) value { return b.squeeze(b.slice(x, axis, i, i+1), axis) }

func (b builder) flip(x value, axis int) value {
	p := op.Params{Axes: []int{axis}, Starts: []int{-1}, Ends: []int{math.MinInt}, Strides: []int{-1}}
	return b.apply(op.Slice, p, x)
}

// stack joins values of one shape along a new axis.
func (b builder) stack(axis int, parts ...value) value {
	lifted := make([]value, len(parts))
	for i, part := range parts {
		lifted[i] = b.unsqueeze(part, axis)
	}
	return b.concat(axis, lifted...)
}

// padAxis adds zeros around an axis, or cuts it where a count is negative.
func (b builder) padAxis(x value, axis int, before, after operand) value {
	return b.applyLate(op.Pad, op.Params{Axes: []int{axis}}, x, param(op.ParamPads, b.vec(before, after)))
}

// fromFront returns int64 indices with the negative ones counted from the end of size.
func (b builder) fromFront(indices, size value) value {
	indices = b.toInt64(indices)
	return b.where(b.less(indices, 0), b.plus(indices, size), indices)
}

// strides returns those of the row-major layout of a vector of sizes.
func (b builder) strides(sizes value) value {
	return b.apply(op.CumProd, op.Params{Reverse: true, Exclusive: true}, sizes)
}
