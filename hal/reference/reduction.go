package reference

import (
	"cmp"
	"slices"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// reducer returns the operator that a reduction repeats, and its identity.
func reducer[T wide](kind *op.Kind, dtype tensor.DType) (*op.Kind, T) {
	switch lowest, highest := limits[T](dtype); kind {
	case op.ReduceProd, op.CumProd:
		return op.Mul, 1
	case op.ReduceMax:
		return op.Max, lowest
	case op.ReduceMin:
		return op.Min, highest
	}
	return op.Add, 0
}

func reduce[T wide](o *op.Op, in, out []*tensor.Tensor) {
	kind, identity := reducer[T](o.Kind, in[0].DType())
	values, totals := widened[T](in[0]), slices.Repeat([]T{identity}, out[0].Len())
	kept := slices.Clone(in[0].Shape())
	for _, axis := range o.Axes {
		kept[axis] = 1
	}
	for i, at := range positions(tensor.Dense(tensor.Type{Shape: kept}).Broadcast(in[0].Shape())) {
		totals[at] = combine(kind, totals[at], values[i])
	}
	if o.Kind == op.ReduceMean {
		for i := range totals {
			totals[i] /= T(len(values) / len(totals))
		}
	}
	store(out[0], 0, totals)
}

func accumulate[T wide](o *op.Op, in, out []*tensor.Tensor) {
	kind, identity := reducer[T](o.Kind, in[0].DType())
	values := widenedCopy[T](in[0])
	_, size, step := in[0].Shape().Around(o.Axis)
	for _, first := range lanes(in[0].Shape(), o.Axis) {
		total := identity
		for i := range size {
			if o.Reverse {
				i = size - 1 - i
			}
			element, before := &values[first+i*step], total
			total = combine(kind, total, *element)
			if *element = total; o.Exclusive {
				*element = before
			}
		}
	}
	store(out[0], 0, values)
}

// beats reports whether a is further out than b, towards the largest or the smallest numbers.
// NaN is beyond both.
func beats[T wide](a, b T, largest bool) bool {
	return a != a && b == b || largest && a > b || !largest && a < b
}

func extreme[T wide](o *op.Op, in, out []*tensor.Tensor) {
	values, largest := widened[T](in[0]), o.Kind == op.ArgMax
	_, size, step := in[0].Shape().Around(o.Axis)
	for lane, first := range lanes(in[0].Shape(), o.Axis) {
		best := 0
		for i := range size {
			v, leader := values[first+i*step], values[first+best*step]
			if beats(v, leader, largest) || o.Reverse && !beats(leader, v, largest) {
				best = i
			}
		}
		out[0].SetInt(lane, int64(best))
	}
}

// ranking returns the positions of values from the largest down, or from the smallest up. Equal
// ones keep their order.
func ranking[T wide](values []T, ascending bool) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := values[i], values[j]
		if ascending {
			a, b = b, a
		}
		return cmp.Or(int(truth[int64](beats(b, a, true))-truth[int64](beats(a, b, true))), i-j)
	})
	return order
}

func topK[T wide](o *op.Op, in, out []*tensor.Tensor) {
	_, size, step := in[0].Shape().Around(o.Axis)
	line := make([]T, size)
	for lane, first := range lanes(in[0].Shape(), o.Axis) {
		load(line, in[0].Bytes(), in[0].DType(), first, step)
		for rank, i := range ranking(line, o.Reverse)[:o.Count] {
			at := (lane/step*o.Count+rank)*step + lane%step
			move(out[0], at, in[0], first+i*step, 1)
			out[1].SetInt(at, int64(i))
		}
	}
}

func nonMaxSuppression(_ *op.Op, in, out []*tensor.Tensor) {
	classes, count, room := in[1].Shape()[1], in[1].Shape()[2], out[0].Shape()[2]
	allScores, overlap, threshold := widened[float64](in[1]), float32(in[2].Float(0)), in[3].Float(0)
	for row := range out[0].Len() / room {
		boxes, scores := tensor.Data[float32](in[0])[row/classes*count*4:], allScores[row*count:][:count]
		picked := make([]int64, 0, room)
		for _, box := range ranking(scores, false) {
			covers := func(other int64) bool { return intersectionOverUnion(boxes[4*box:], boxes[4*other:]) > overlap }
			if len(picked) < room && scores[box] > threshold && !slices.ContainsFunc(picked, covers) {
				picked = append(picked, int64(box))
			}
		}
		for len(picked) < room {
			picked = append(picked, -1)
		}
		store(out[0], row*room, picked)
	}
}

// intersectionOverUnion works in float32, like the threshold that it is compared with.
func intersectionOverUnion(a, b []float32) float32 {
	areaA, areaB, shared := float32(1), float32(1), float32(1)
	for axis := range 2 {
		lowA, highA := min(a[axis], a[axis+2]), max(a[axis], a[axis+2])
		lowB, highB := min(b[axis], b[axis+2]), max(b[axis], b[axis+2])
		areaA, areaB = float32(areaA*(highA-lowA)), float32(areaB*(highB-lowB))
		shared = float32(shared * max(min(highA, highB)-max(lowA, lowB), 0))
	}
	if shared == 0 {
		return 0
	}
	return shared / (areaA + areaB - shared)
}
