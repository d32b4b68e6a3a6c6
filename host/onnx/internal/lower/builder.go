package lower

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

type value = *graph.Value

// operand is a value, or an int or a float64 that takes the type of the values beside it.
type operand = any

// builder is shorthand for lowerings. Unlike a graph.Builder it panics at the first error, so
// every value that it returns is real.
type builder struct{ *graph.Builder }

// late holds the parameters that the graph computes. A nil value leaves one unset.
type late = []graph.Late

func param(p op.Param, v value) graph.Late { return graph.Late{Param: p, Value: v} }

func (b builder) emit(kind *op.Kind, p op.Params, in []value, computed ...graph.Late) []value {
	var given late
	for _, l := range computed {
		if l.Value != nil {
			given = append(given, param(l.Param, shortList(l.Value)))
		}
	}
	return b.checked(b.Add(graph.Node{Op: op.Op{Kind: kind, Params: p}, In: in, Late: given}))
}

// shortList refuses a constant that is too long to describe axes, before anything reads it.
func shortList(v value) value {
	if v.Const != nil && v.Const.Len() > 2*tensor.MaxRank {
		panic(invalid("%v describes more axes than the limit of %d", v.Type(), tensor.MaxRank))
	}
	return v
}

func (b builder) checked(out []value) []value {
	check(b.TakeErr())
	return slices.Clone(out) // the node keeps the original
}

func (b builder) apply(kind *op.Kind, p op.Params, in ...value) value { return b.emit(kind, p, in)[0] }

// applyLate adds an operator with one operand and computed parameters.
func (b builder) applyLate(kind *op.Kind, p op.Params, x value, computed ...graph.Late) value {
	return b.emit(kind, p, []value{x}, computed...)[0]
}

// do adds an operator that takes no parameters.
func (b builder) do(kind *op.Kind, operands ...operand) value {
	return b.apply(kind, op.Params{}, values(operands...)...)
}

// values turns numbers into scalars of the first value's type, or else int64.
func values(operands ...operand) []value {
	dtype := tensor.Int64
	for _, o := range operands {
		if v, ok := o.(value); ok {
			dtype = v.DType()
			break
		}
	}
	out := make([]value, len(operands))
	for i, o := range operands {
		out[i] = typed(dtype, o)
	}
	return out
}

// typed returns a number as a scalar of the type, and a value as it is.
func typed(dtype tensor.DType, o operand) value {
	switch o := o.(type) {
	case value:
		return o
	case float64:
		return graph.Constant(tensor.ScalarOf(dtype, o))
	case int:
		t := tensor.New(tensor.TypeOf(dtype))
		t.SetInt(0, int64(o))
		return graph.Constant(t)
	}
	panic(fmt.Sprintf("%T is not an operand", o))
}

func integer(n int) value { return typed(tensor.Int64, n) }

// known returns the one element of a constant.
func known(v value) (float64, bool) {
	if v.Const == nil || v.Const.Len() != 1 {
		return 0, false
	}
	return v.Const.Float(0), true
}

// is reports whether an operand is a scalar that is known to hold the number.
func is(o operand, number float64) bool {
	v := typed(tensor.Float64, o)
	held, ok := known(v)
	return ok && held == number && v.Rank() == 0
}

// plus, minus, times and over are arithmetic that leaves out steps which change nothing.

func (b builder) plus(x, y operand) value {
	switch in := values(x, y); {
	case is(y, 0):
		return in[0]
	case is(x, 0):
		return in[1]
	}
	return b.do(op.Add, x, y)
}

func (b builder) times(x, y operand) value {
	switch in := values(x, y); {
	case is(y, 1):
		return in[0]
	case is(x, 1):
		return in[1]
	}
	return b.do(op.Mul, x, y)
}

func (b builder) minus(x, y operand) value { return b.unless(0, op.Sub, x, y) }
func (b builder) over(x, y operand) value  { return b.unless(1, op.Div, x, y) }

func (b builder) unless(neutral float64, kind *op.Kind, x, y operand) value {
	if is(y, neutral) {
		return values(x, y)[0]
	}
	return b.do(kind, x, y)
}

// ceilDiv divides integers that are not negative, rounding up.
func (b builder) ceilDiv(x, y operand) value { return b.over(b.plus(x, b.minus(y, 1)), y) }

func (b builder) less(x, y operand) value    { return b.do(op.Less, x, y) }
func (b builder) atMost(x, y operand) value  { return b.do(op.LessEqual, x, y) }
func (b builder) equal(x, y operand) value   { return b.do(op.Equal, x, y) }
func (b builder) both(x, y value) value      { return b.do(op.And, x, y) }
func (b builder) not(x value) value          { return b.do(op.Not, x) }
func (b builder) abs(x value) value          { return b.do(op.Abs, x) }
func (b builder) square(x value) value       { return b.do(op.Mul, x, x) }
func (b builder) matMul(x, y value) value    { return b.do(op.MatMul, x, y) }
func (b builder) toInt64(x value) value      { return b.cast(x, tensor.Int64) }
func (b builder) castLike(x, of value) value { return b.cast(x, of.DType()) }
func (b builder) clamp(x, low, high operand) value {
	return b.do(op.Min, b.do(op.Max, x, low), high)
}

func (b builder) where(condition value, yes, no operand) value {
	return b.apply(op.Where, op.Params{}, append(values(yes, no), condition)...)
}

func (b builder) cast(x value, to tensor.DType) value {
	if x.DType() == to {
		return x
	}
	return b.apply(op.Cast, op.Params{To: to}, x)
}

// widen turns 16-bit floats into float32.
func (b builder) widen(x value) value {
	if tensor.Halves.Has(x.DType()) {
		return b.cast(x, tensor.Float32)
	}
	return x
}

// asFloat computes f, which is defined for floats, on numbers of any type.
func (b builder) asFloat(x value, f func(value) value) value {
	if tensor.Floats.Has(x.DType()) {
		return f(x)
	}
	return b.castLike(f(b.cast(x, tensor.Float64)), x)
}

// reduce drops the axes; reduceKeeping leaves them with size 1.
func (b builder) reduce(kind *op.Kind, x value, axes ...int) value {
	return b.apply(kind, op.Params{Axes: axes}, x)
}

func (b builder) reduceKeeping(kind *op.Kind, x value, axes ...int) value {
	return b.apply(kind, op.Params{Axes: axes, KeepDims: true}, x)
}

func (b builder) gather(x, indices value, axis int) value {
	return b.apply(op.Gather, op.Params{Axis: axis}, x, indices)
}

func (b builder) gatherElements(x, indices value, axis int) value {
	return b.apply(op.GatherElements, op.Params{Axis: axis}, x, indices)
}

func (b builder) scatter(x, indices, updates value, axis int, mode op.Mode) value {
	return b.apply(op.ScatterElements, op.Params{Axis: axis, Mode: mode}, x, indices, updates)
}

func (b builder) concat(axis int, parts ...value) value {
	return b.apply(op.Concat, op.Params{Axis: axis}, parts...)
}

// loop adds a Loop of count iterations. The body returns the carried values, then any to collect.
func (b builder) loop(count value, carried []value, body func(b builder, i value, carried []value) []value) []value {
	always := graph.Constant(tensor.Scalar(true))
	return b.checked(b.Loop(count, always, carried, func(inner *graph.Builder, i value, carried []value) []value {
		return append([]value{always}, body(builder{inner}, i, carried)...)
	}))
}

// branch adds an If with one result.
func (b builder) branch(condition value, then, otherwise func(b builder) value) value {
	adapt := func(f func(builder) value) func(*graph.Builder) []value {
		return func(inner *graph.Builder) []value { return []value{f(builder{inner})} }
	}
	return b.checked(b.If(condition, adapt(then), adapt(otherwise)))[0]
}
