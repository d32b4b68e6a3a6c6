package lower

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func productOperators() table {
	return table{
		"MatMul": {2, 2, "", one(func(n *node) value { return n.vectorsAsMatrices(n.in[0], n.in[1], n.anyMatMul) })},
		"Gemm":   {2, 3, "alpha beta transA transB broadcast", one(gemm)},
	}
}

// vectorsAsMatrices multiplies as NumPy does: a vector is a row on the left and a column on the right.
func (b builder) vectorsAsMatrices(x, y value, multiply func(x, y value) value) value {
	var added []int
	if x.Rank() == 1 {
		x, added = b.unsqueeze(x, 0), append(added, -2)
	}
	if y.Rank() == 1 {
		y, added = b.unsqueeze(y, 1), append(added, -1)
	}
	return b.squeeze(multiply(x, y), added...)
}

// anyMatMul also multiplies the integers that op.MatMul does not, which wrap alike in int64.
func (b builder) anyMatMul(x, y value) value {
	if (tensor.Integers &^ op.MatMul.DTypes).Has(x.DType()) {
		return b.castLike(b.matMul(b.toInt64(x), b.toInt64(y)), x)
	}
	return b.matMul(x, y)
}

func gemm(n *node) value {
	matrix := func(x value, transposed string) value {
		if x = n.withRank(x, 2); n.flag(transposed) {
			return n.transpose(x, 1, 0)
		}
		return x
	}
	scaled := func(x value, factor float64) value {
		if factor == 1 {
			return x
		}
		return n.asFloat(x, func(x value) value { return n.times(x, factor) })
	}
	y := scaled(n.anyMatMul(matrix(n.in[0], "transA"), matrix(n.in[1], "transB")), n.float("alpha", 1))
	if bias, beta := n.arg(2), n.float("beta", 1); bias != nil && beta != 0 {
		return n.plus(y, scaled(bias, beta))
	}
	return y
}
