package lower

import (
	"math"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func reductionOperators() table {
	return table{
		"ReduceSum": plainReduction(op.ReduceSum), "ReduceProd": plainReduction(op.ReduceProd),
		"ReduceMax": plainReduction(op.ReduceMax), "ReduceMin": plainReduction(op.ReduceMin),

		"ReduceMean":      floatReduction(one, func(r reducer, x value) value { return r.by(op.ReduceMean, x) }),
		"ReduceL1":        reduction(one, func(r reducer, x value) value { return r.sum(r.abs(x)) }),
		"ReduceSumSquare": reduction(wide, func(r reducer, x value) value { return r.sum(r.square(x)) }),
		"ReduceL2":        floatReduction(wide, reducer.length),
		"ReduceLogSum":    floatReduction(wide, func(r reducer, x value) value { return r.do(op.Log, r.sum(x)) }),
		"ReduceLogSumExp": floatReduction(wide, reducer.logSumExp),

		"ArgMax": extreme(op.ArgMax), "ArgMin": extreme(op.ArgMin),
		"CumSum": cumulative(op.CumSum), "CumProd": cumulative(op.CumProd),
		"TopK": {1, 2, "axis k largest sorted", topK},
	}
}

// reducer reduces over the axes of one node.
type reducer struct {
	builder
	axes     value // nil for all
	keepDims bool
	none     bool // reduce over no axis at all
}

func (r reducer) by(kind *op.Kind, x value) value {
	if r.none {
		return x
	}
	return r.applyLate(kind, op.Params{KeepDims: r.keepDims}, x, param(op.ParamAxes, r.axes))
}

func (r reducer) sum(x value) value { return r.by(op.ReduceSum, x) }

func (r reducer) length(x value) value { return r.do(op.Sqrt, r.sum(r.square(x))) }

func (r reducer) logSumExp(x value) value {
	keeping := r
	keeping.keepDims = true
	peak := keeping.by(op.ReduceMax, x)
	peak = r.where(r.less(r.abs(peak), math.Inf(1)), peak, 0)
	return r.plus(r.do(op.Log, r.sum(r.do(op.Exp, r.minus(x, peak)))), r.sum(peak))
}

type adapter = func(func(*node) value) lowering

func reduction(adapt adapter, f func(r reducer, x value) value) operator {
	return operator{1, 2, "axes keepdims noop_with_empty_axes", adapt(func(n *node) value {
		x, axes := n.in[0], n.list("axes", 1)
		over := func(axes value, none bool) func(builder) value {
			return func(b builder) value { return f(reducer{b, axes, n.int("keepdims", 1) != 0, none}, x) }
		}
		if axes != nil {
			axes = n.flat(axes)
		}
		switch skip := n.flag("noop_with_empty_axes"); {
		case axes == nil || staticSize(axes, 0) == 0:
			return over(nil, skip)(n.builder)
		case skip:
			return n.branch(n.equal(n.size(axes, 0), 0), over(nil, true), over(axes, false))
		}
		return over(axes, false)(n.builder)
	})}
}

func plainReduction(kind *op.Kind) operator {
	return reduction(one, func(r reducer, x value) value { return r.by(kind, x) })
}

func floatReduction(adapt adapter, f func(r reducer, x value) value) operator {
	return reduction(adapt, func(r reducer, x value) value {
		return r.asFloat(x, func(x value) value { return f(r, x) })
	})
}

func extreme(kind *op.Kind) operator {
	return operator{1, 1, "axis keepdims select_last_index", one(func(n *node) value {
		x := n.in[0]
		if x.DType() == tensor.Bool {
			x = n.cast(x, tensor.Uint8)
		}
		p := op.Params{Axis: n.int("axis", 0), KeepDims: n.int("keepdims", 1) != 0}
		p.Reverse = n.flag("select_last_index")
		return n.apply(kind, p, x)
	})}
}

func cumulative(kind *op.Kind) operator {
	return operator{2, 2, "exclusive reverse", one(func(n *node) value {
		p := op.Params{Exclusive: n.flag("exclusive"), Reverse: n.flag("reverse")}
		return n.applyLate(kind, p, n.in[0], param(op.ParamAxis, n.in[1]))
	})}
}

// topK always sorts, which also serves a node that accepts any order.
func topK(n *node) []value {
	if n.arg(1) == nil {
		n.require("k")
	}
	p := op.Params{Axis: n.int("axis", -1), Reverse: n.int("largest", 1) == 0}
	return n.emit(op.TopK, p, n.in[:1], param(op.ParamCount, n.argOr(1, integer(n.int("k", 0)))))
}
