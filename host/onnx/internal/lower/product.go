package lower

import (
	"slices"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func productOperators() table {
	return table{
		"MatMul": {2, 2, "", one(multiply)},
		"Gemm":   {2, 3, "alpha beta transA transB broadcast", one(gemm)},
		"Einsum": {1, variadic, "equation", one(einsum)},
		"Det":    {1, 1, "", wide(determinant)},
	}
}

func multiply(n *node) value { return n.vectorsAsMatrices(n.in[0], n.in[1], builder.anyMatMul) }

// vectorsAsMatrices multiplies as NumPy does: a vector is a row on the left and a column on the right.
func (b builder) vectorsAsMatrices(x, y value, multiply func(b builder, x, y value) value) value {
	return b.asMatrix(x, 0, func(b builder, x value, row []int) value {
		return b.asMatrix(y, 1, func(b builder, y value, column []int) value {
			return b.squeeze(multiply(b, x, y), slices.Concat(row, column)...)
		})
	})
}

// asMatrix calls f with x or, if that is a vector, with an axis added, which it counts from the end.
func (b builder) asMatrix(x value, axis int, f func(b builder, x value, added []int) value) value {
	vector := func(b builder) value { return f(b, b.unsqueeze(b.withRank(x, 1), axis), []int{axis - 2}) }
	other := func(b builder) value { return f(b, x, nil) }
	switch x.Rank() {
	case -1:
		return b.branch(b.equal(b.size(b.shape(x), 0), 1), vector, other)
	case 1:
		return vector(b)
	}
	return other(b)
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
