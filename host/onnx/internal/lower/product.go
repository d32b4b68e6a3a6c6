package lower

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func productOperators() table {
	return table{
		"MatMul": {2, 2, "", one(func(n *node) value { return n.vectorsAsMatrices(n.in[0], n.in[1], n.anyMatMul) })},
		"Gemm":   {2, 3, "alpha beta transA transB broadcast", one(gemm)},
		"Einsum": {1, variadic, "equation", one(einsum)},
		"Det":    {1, 1, "", wide(determinant)},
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

// determinant eliminates one column in each step of a loop, with the largest pivot.
func determinant(n *node) value {
	x := n.in[0]
	size, count := n.size(x, -1), n.volume(x, 0, -2)
	row := n.iota(size, 1)
	start := []value{n.reshape(x, count, size, size), n.filled(typed(x.DType(), 1), count, 1, 1)}
	out := n.loop(size, start, func(b builder, step value, carried []value) []value {
		matrix, at := carried[0], b.vec(step)
		candidates := b.where(b.less(row, step), -1, b.abs(b.gather(matrix, at, 2)))
		best := b.apply(op.ArgMax, op.Params{Axis: 1, KeepDims: true}, candidates)
		swapped := b.where(b.equal(row, step), best, b.where(b.equal(row, best), step, row))
		matrix = b.gatherElements(matrix, b.expand(swapped, b.shape(matrix)), 1)
		column := b.gather(matrix, at, 2)
		pivot := b.gather(column, at, 1)
		factors := b.where(b.less(step, row), b.over(column, b.where(b.equal(pivot, 0), 1, pivot)), 0)
		return []value{
			b.minus(matrix, b.times(factors, b.gather(matrix, at, 1))),
			b.times(carried[1], b.where(b.equal(best, step), pivot, b.do(op.Neg, pivot))),
		}
	})
	return n.reshape(out[1], n.sizes(x, 0, -2))
}
