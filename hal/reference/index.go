package reference

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// indexAt returns element i of indices as a position on an axis of the given size.
func indexAt(indices *tensor.Tensor, i, size int) (int, error) {
	index := indices.Int(i)
	if index < -int64(size) || index >= int64(size) {
		return 0, tensor.ErrInvalidArgument.Errorf(
			"index %d at position %d is out of range for an axis of size %d", index, i, size)
	}
	if index < 0 {
		index += int64(size)
	}
	return int(index), nil
}

func gather(o *op.Op, in, out []*tensor.Tensor) error {
	outer, size, inner := in[0].Shape().Around(o.Axis)
	count := in[1].Len()
	for i := range count {
		index, err := indexAt(in[1], i, size)
		if err != nil {
			return err
		}
		for row := 0; row < outer && inner > 0; row++ {
			move(out[0], (row*count+i)*inner, in[0], (row*size+index)*inner, inner)
		}
	}
	return nil
}

// eachIndexed calls visit with the number of each of the indices, and that of the element of x
// which it picks.
func eachIndexed(x, indices *tensor.Tensor, axis int, visit func(i, picked int)) error {
	others := tensor.Layout{Shape: indices.Shape(), Strides: x.Shape().Strides()}
	stride := others.Strides[axis]
	others.Strides[axis] = 0
	for i, base := range positions(others) {
		index, err := indexAt(indices, i, x.Shape()[axis])
		if err != nil {
			return err
		}
		visit(i, base+index*stride)
	}
	return nil
}

func gatherElements(o *op.Op, in, out []*tensor.Tensor) error {
	return eachIndexed(in[0], in[1], o.Axis, func(i, picked int) { move(out[0], i, in[0], picked, 1) })
}

func scatterElements(o *op.Op, in, out []*tensor.Tensor) error {
	switch dtype := in[0].DType(); {
	case o.Mode == 0:
		copyAll(o, in, out)
		return eachIndexed(in[0], in[1], o.Axis, func(i, picked int) { move(out[0], picked, in[2], i, 1) })
	case tensor.Floats.Has(dtype):
		return scatterCombining[float64](o, in, out[0])
	case tensor.Signed.Has(dtype):
		return scatterCombining[int64](o, in, out[0])
	}
	return scatterCombining[uint64](o, in, out[0])
}

var scatterKinds = map[op.Mode]*op.Kind{
	op.ScatterAdd: op.Add, op.ScatterMul: op.Mul, op.ScatterMax: op.Max, op.ScatterMin: op.Min,
}

func scatterCombining[T wide](o *op.Op, in []*tensor.Tensor, out *tensor.Tensor) error {
	values, updates, kind := widenedCopy[T](in[0]), widened[T](in[2]), scatterKinds[o.Mode]
	err := eachIndexed(in[0], in[1], o.Axis, func(i, picked int) {
		values[picked] = combine(kind, values[picked], updates[i])
	})
	store(out, 0, values)
	return err
}
