package lower

import (
	"math"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// The operators whose results are as long as the data makes them.

func selectionOperators() table {
	return table{
		"NonZero":           {1, 1, "", one(nonZero)},
		"Compress":          {2, 2, "axis", one(compress)},
		"Unique":            {1, 1, "axis sorted", unique},
		"NonMaxSuppression": {2, 5, "center_point_box", one(nonMaxSuppression)},
	}
}

// found returns the row-major positions at which a bool tensor is true.
func (b builder) found(mask value) value {
	mask = b.flat(mask)
	counted, size := b.toInt64(mask), b.size(mask, 0)
	slots := b.where(mask, b.apply(op.CumSum, op.Params{Exclusive: true}, counted), size) // a spare takes the rest
	packed := b.scatter(b.zeros(tensor.Int64, b.plus(size, 1)), slots, b.iota(size), 0, 0)
	return b.slice(packed, 0, 0, b.reduce(op.ReduceSum, counted))
}

// coordinates turns row-major positions in x into [rank, positions].
func (b builder) coordinates(x, positions value) value {
	if x.Rank() == 1 {
		return b.unsqueeze(positions, 0)
	}
	sizes := b.shape(x)
	return b.do(op.Mod, b.over(positions, b.trailing(b.strides(sizes), 1)), b.trailing(sizes, 1))
}

func nonZero(n *node) value { return n.coordinates(n.in[0], n.found(n.cast(n.in[0], tensor.Bool))) }

// axisOrFlat returns the first input and the node's axis or, if it has none, the input as a vector.
func (n *node) axisOrFlat() (x value, axis int) {
	if n.has("axis") {
		return n.in[0], n.int("axis", 0)
	}
	return n.flat(n.in[0]), 0
}

func compress(n *node) value {
	x, axis := n.axisOrFlat()
	return n.gather(x, n.found(n.in[1]), axis)
}

// ascending returns the order that sorts a vector, and keeps equal elements as they are.
func (b builder) ascending(vector value) value {
	return b.emit(op.TopK, op.Params{Reverse: true}, []value{vector}, param(op.ParamCount, b.size(vector, 0)))[1]
}

// inverse returns the permutation that undoes another.
func (b builder) inverse(order value) value {
	return b.scatter(order, order, b.iota(b.size(order, 0)), 0, 0)
}

// sortRows returns the order of a matrix's rows, by sorting on each column from the last.
func (b builder) sortRows(rows value) value {
	start := []value{b.iota(b.size(rows, 0))}
	return b.loop(b.size(rows, 1), start, func(b builder, step value, order []value) []value {
		keys := b.gather(b.gather(rows, b.minus(-1, step), 1), order[0], 0)
		return []value{b.gather(order[0], b.ascending(keys), 0)}
	})[0]
}

func unique(n *node) []value {
	x, axis := n.axisOrFlat()
	rows := n.flatten(n.moveAxis(x, axis, 0), 1)
	if rows.DType() == tensor.Bool {
		rows = n.cast(rows, tensor.Uint8)
	}
	order, size := n.sortRows(rows), n.size(rows, 0)
	place := n.iota(size)
	sorted := n.gather(rows, order, 0)
	repeats := n.reduce(op.ReduceMin, n.equal(sorted, n.gather(sorted, n.minus(place, 1), 0)), 1)
	opens := n.not(n.both(repeats, n.less(0, place)))
	starts := n.found(opens)
	firsts := n.gather(order, starts, 0)
	counts := n.minus(n.slice(n.vec(starts, size), 0, 1, toEnd), starts)
	groups := n.gather(n.minus(n.do(op.CumSum, n.toInt64(opens)), 1), n.inverse(order), 0)
	if n.int("sorted", 1) == 0 {
		seen := n.ascending(firsts)
		firsts, counts = n.gather(firsts, seen, 0), n.gather(counts, seen, 0)
		groups = n.gather(n.inverse(seen), groups, 0)
	}
	return []value{n.gather(x, firsts, axis), firsts, groups, counts}
}

func nonMaxSuppression(n *node) value {
	boxes, scores := n.cast(n.withRank(n.in[0], 3), tensor.Float32), n.cast(n.withRank(n.in[1], 3), tensor.Float32)
	if n.flag("center_point_box") {
		centres, reach := n.slice(boxes, 2, 0, 2), n.times(n.slice(boxes, 2, 2, 4), 0.5)
		boxes = n.concat(2, n.minus(centres, reach), n.plus(centres, reach))
	}
	setting := func(input int, fallback value) value {
		if v := n.nonEmpty(input); v != nil {
			return n.castLike(n.scalar(v), fallback)
		}
		return fallback
	}
	in := []value{boxes, scores, setting(3, typed(tensor.Float32, 0)), setting(4, typed(tensor.Float32, math.Inf(-1)))}
	limit := n.clamp(setting(2, integer(0)), 0, math.MaxInt32)
	picked := n.emit(op.NonMaxSuppression, op.Params{}, in, param(op.ParamCount, limit))[0]
	at := n.found(n.atMost(0, picked))
	owners := n.slice(n.coordinates(picked, at), 0, 0, 2)
	return n.transpose(n.concat(0, owners, n.unsqueeze(n.gather(n.flat(picked), at, 0), 0)), 1, 0)
}
