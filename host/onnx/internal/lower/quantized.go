package lower

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func quantizedOperators() table {
	return table{
		"QuantizeLinear":        {2, 3, "axis block_size output_dtype precision saturate", one(quantize)},
		"DequantizeLinear":      {2, 3, "axis block_size output_dtype", one(dequantize)},
		"DynamicQuantizeLinear": {1, 1, "", dynamicQuantize},
		"MatMulInteger":         {2, 4, "", one(matMulInteger)},
		"ConvInteger":           {2, 4, convAttributes, one(convInteger)},
		"QLinearMatMul":         {8, 8, "", one(qLinearMatMul)},
		"QLinearConv":           {8, 9, convAttributes, one(qLinearConv)},
	}
}

// spread shapes a scale or a zero point to broadcast against x: one for the whole tensor, a
// vector along an axis, or else a shape that fits already.
func (b builder) spread(v, x value, axis int) value {
	switch {
	case v.Type().Static() && v.Shape().Len() == 1,
		v.Rank() == 1 && x.Rank() >= 0 && axis >= x.Rank(): // the default axis, of a vector
		return b.scalar(v)
	case v.Rank() != 1 || axis == -1:
		return v
	}
	if axis < 0 && x.Rank() < 0 {
		return b.trailing(v, min(-1-axis, tensor.MaxRank))
	}
	return b.trailing(v, rank(x)-1-axisOf(x, axis))
}

// quantization returns the node's scale or zero point, shaped to broadcast against its first input.
func (n *node) quantization(v value) value {
	x, axis := n.in[0], n.int("axis", 1)
	if n.int("block_size", 0) == 0 || v.Rank() == 0 {
		return n.spread(v, x, axis)
	}
	return n.gather(v, n.over(n.iota(n.size(x, axis)), n.count("block_size", 0)), axis)
}

func quantize(n *node) value {
	x, scale := n.in[0], n.in[1]
	zero := n.argOr(2, typed(n.dtype("output_dtype", tensor.Uint8), 0))
	if n.dtype("output_dtype", zero.DType()) != zero.DType() {
		panic(invalid("output_dtype is not the type of the zero point, %v", zero.DType()))
	}
	if x.DType() != scale.DType() || !tensor.Halves.Has(x.DType()) {
		x, scale = n.cast(x, tensor.Float32), n.cast(scale, tensor.Float32)
	}
	scale = n.quantization(scale)
	if precision := n.dtype("precision", tensor.Float32); precision != tensor.Float32 {
		x = n.over(n.cast(x, precision), n.cast(scale, precision))
		x, scale = n.cast(x, tensor.Float32), typed(tensor.Float32, 1)
	}
	return n.do(op.Quantize, x, scale, n.quantization(zero))
}

func dequantize(n *node) value {
	x, scale, to := n.in[0], n.in[1], n.dtype("output_dtype", n.in[1].DType())
	if to != scale.DType() {
		scale = n.widen(scale)
	}
	return n.cast(n.do(op.Dequantize, x, n.quantization(scale), n.quantization(n.argOr(2, typed(x.DType(), 0)))), to)
}

func dynamicQuantize(n *node) []value { return n.emit(op.DynamicQuantize, op.Params{}, n.in) }

// zeroPoint returns an optional input that is the zero point of x.
func (n *node) zeroPoint(input int, x value, axis int) value {
	return n.spread(n.argOr(input, typed(x.DType(), 0)), x, axis)
}

func matMulInteger(n *node) value {
	return n.vectorsAsMatrices(n.in[0], n.in[1], func(b builder, x, y value) value {
		return b.do(op.MatMulInteger, x, y, n.zeroPoint(2, x, -2), n.zeroPoint(3, y, -1))
	})
}

func (n *node) integerConv(weights value, xZero, weightZero int) value {
	x := n.spatial(n.in[0], weights.Rank())
	return n.apply(op.ConvInteger, n.convParams(), x, weights,
		n.zeroPoint(xZero, x, 1), n.zeroPoint(weightZero, weights, 0))
}

func convInteger(n *node) value { return n.integerConv(n.in[1], 2, 3) }

// requantize takes the sums of a QLinear operator to its result. The axes are those of the sums
// along which the scales of its two operands may vary.
func (n *node) requantize(b builder, sums value, firstAxis, secondAxis int) value {
	scale := func(input, axis int) value { return n.spread(n.widen(n.in[input]), sums, axis) }
	factor := n.over(n.times(scale(1, firstAxis), scale(4, secondAxis)), scale(6, firstAxis))
	return b.do(op.Quantize, b.times(b.cast(sums, tensor.Float32), factor), 1, n.spread(n.in[7], sums, firstAxis))
}

func qLinearMatMul(n *node) value {
	return n.vectorsAsMatrices(n.in[0], n.in[3], func(b builder, x, y value) value {
		return n.requantize(b, b.do(op.MatMulInteger, x, y, n.zeroPoint(2, x, -2), n.zeroPoint(5, y, -1)), -2, -1)
	})
}

func qLinearConv(n *node) value {
	sums := n.integerConv(n.in[3], 2, 5)
	if bias := n.arg(8); bias != nil {
		sums = n.plus(sums, n.perChannel(bias, sums))
	}
	return n.requantize(n.builder, sums, 1, 1)
}
