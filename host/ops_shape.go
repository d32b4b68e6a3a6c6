package host

import (
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// The operators that make, view and move elements.

// Full returns a tensor with every element the value, converted as by [Ops.Cast]. With no shape it
// is a scalar.
func (o Ops) Full(dtype hal.DType, value float64, shape ...int) *Tensor {
	c := o.begin(op.Fill)
	c.op.To, c.op.Shape, c.op.Bits = dtype, c.list(shape), c.bits(dtype, value)
	return o.end()[0]
}

// Zeros returns a tensor of zeros.
func (o Ops) Zeros(dtype hal.DType, shape ...int) *Tensor { return o.Full(dtype, 0, shape...) }

// Fill sets every element of a tensor or a view.
func (s *Stream) Fill(dst *Tensor, value float64) {
	var t hal.Type
	if dst != nil {
		t = dst.Type()
	}
	s.Into(dst).Full(t.DType, value, t.Shape...)
}

// Iota returns an int32 or int64 tensor that counts from 0 in row-major order.
func (o Ops) Iota(dtype hal.DType, shape ...int) *Tensor {
	c := o.begin(op.Iota)
	c.op.To, c.op.Shape = dtype, c.list(shape)
	return o.end()[0]
}

// Reshape returns the elements of x, in row-major order, under another shape, where one size may
// be -1. The result is a view if strides can express it, as they always can for a row-major x, and
// otherwise a copy.
func (o Ops) Reshape(x *Tensor, shape ...int) *Tensor { return o.toShape(op.Reshape, x, shape) }

// Expand returns a view that broadcasts x against a shape. It cannot be written.
func (o Ops) Expand(x *Tensor, shape ...int) *Tensor { return o.toShape(op.Expand, x, shape) }

func (o *Ops) toShape(kind *op.Kind, x *Tensor, shape []int) *Tensor {
	c := o.begin(kind)
	c.op.Shape = c.list(shape)
	return o.end(x)[0]
}

// Squeeze returns a view without the given axes of size 1, or without all such axes.
func (o Ops) Squeeze(x *Tensor, axes ...int) *Tensor { return o.onAxes(op.Squeeze, x, axes) }

// Unsqueeze returns a view with axes of size 1 at the given places.
func (o Ops) Unsqueeze(x *Tensor, axes ...int) *Tensor { return o.onAxes(op.Unsqueeze, x, axes) }

// Transpose returns a view with the axes in the given order, or else reversed.
func (o Ops) Transpose(x *Tensor, order ...int) *Tensor { return o.onAxes(op.Transpose, x, order) }

func (o *Ops) onAxes(kind *op.Kind, x *Tensor, axes []int) *Tensor {
	c := o.begin(kind)
	c.op.Axes = c.list(axes)
	return o.end(x)[0]
}

// Slice returns a view of the elements from start up to end, step apart, along an axis. As in
// NumPy, bounds may count from the end and are clamped, and step may be negative.
func (o Ops) Slice(x *Tensor, axis, start, end, step int) *Tensor {
	c := o.begin(op.Slice)
	all := c.list([]int{axis, start, end, step})
	c.op.Axes, c.op.Starts, c.op.Ends, c.op.Strides = all[0:1], all[1:2], all[2:3], all[3:4]
	return o.end(x)[0]
}

// Narrow returns a view of size elements from start on along an axis. Unlike [Ops.Slice], it
// fails if they are not all there.
func (o Ops) Narrow(x *Tensor, axis, start, size int) *Tensor {
	if x != nil && axis >= -len(x.Shape()) && axis < len(x.Shape()) {
		if have := x.Shape()[(axis+len(x.Shape()))%len(x.Shape())]; start < 0 || size < 0 || size > have-start {
			return o.stream.produce(func() (*Tensor, error) {
				return nil, invalid("axis %d of %v has no %d elements from %d on", axis, x.Type(), size, start)
			})
		}
	}
	return o.Slice(x, axis, start, start+size, 1)
}

// BitCast returns a view that reads the same bits as another type of the same size.
func (o Ops) BitCast(x *Tensor, to hal.DType) *Tensor {
	o.begin(op.BitCast).op.To = to
	return o.end(x)[0]
}

// Strided returns any view of a row-major tensor: element (i, j, ...) of the result is number
// offset + i*strides[0] + j*strides[1] + ... of x. It fails if that reaches outside x.
func (s *Stream) Strided(x *Tensor, offset int, shape, strides []int) *Tensor {
	return s.produce(func() (*Tensor, error) {
		if err := s.usable(x); err != nil {
			return nil, err
		}
		if !x.view.Contiguous() {
			return nil, invalid("a strided view needs a row-major tensor, not %v", x.view.Layout)
		}
		within := tensor.Layout{DType: x.DType(), Shape: slices.Clone(shape), Strides: slices.Clone(strides), Offset: offset}
		if err := within.Check(x.Type().Size()); err != nil {
			return nil, err
		}
		layout := within
		layout.Offset += x.view.Offset
		return x.viewAs(layout, func(b *graph.Builder, v *graph.Value) *graph.Value {
			return b.Do(op.Gather, reshape(b, v, -1), graph.Constant(positions(within)))
		}), nil
	})
}

// positions returns the number of each element of a layout.
func positions(l tensor.Layout) *hal.Tensor {
	numbers := make([]int64, l.Shape.Len())
	for i := range numbers {
		at, rest := l.Offset, i
		for axis, size := range slices.Backward(l.Shape) {
			at, rest = at+rest%size*l.Strides[axis], rest/size
		}
		numbers[i] = int64(at)
	}
	return hal.TensorOf(numbers).Reshaped(l.Shape...)
}

// Concat joins tensors along an axis.
func (o Ops) Concat(axis int, parts ...*Tensor) *Tensor { return o.along(op.Concat, axis, parts...) }

// Gather picks slices of x along an axis. An index out of range fails on the device.
func (o Ops) Gather(x, indices *Tensor, axis int) *Tensor {
	return o.along(op.Gather, axis, x, indices)
}

// GatherElements picks single elements of x along an axis; see [op.GatherElements].
func (o Ops) GatherElements(x, indices *Tensor, axis int) *Tensor {
	return o.along(op.GatherElements, axis, x, indices)
}

func (o *Ops) along(kind *op.Kind, axis int, in ...*Tensor) *Tensor {
	o.begin(kind).op.Axis = axis
	return o.end(in...)[0]
}

// ScatterElements returns x with updates stored at indices along an axis or, with a mode such as
// [op.ScatterAdd], combined with what is there.
func (o Ops) ScatterElements(x, indices, updates *Tensor, axis int, mode op.Mode) *Tensor {
	c := o.begin(op.ScatterElements)
	c.op.Axis, c.op.Mode = axis, mode
	return o.end(x, indices, updates)[0]
}

// Pad adds elements before each axis and then after each. They are the scalar value (0 if it is
// nil), or follow a mode such as [op.PadReflect].
func (o Ops) Pad(x, value *Tensor, mode op.Mode, pads ...int) *Tensor {
	c := o.begin(op.Pad)
	c.op.Mode, c.op.Pads = mode, c.list(pads)
	return o.endWith(value, x)
}

// endWith is end with a last operand that may be nil.
func (o *Ops) endWith(optional *Tensor, in ...*Tensor) *Tensor {
	if optional == nil {
		return o.end(in...)[0]
	}
	c := &o.stream.call
	c.in = append(c.in, in...)
	return o.end(optional)[0]
}

// Resize resamples x to a shape: to the nearest element, or with the mode [op.ResizeLinear] by
// interpolation. For the other choices of [op.Resize], use [Ops.Apply].
func (o Ops) Resize(x *Tensor, mode op.Mode, shape ...int) *Tensor {
	c := o.begin(op.Resize)
	c.op.Mode, c.op.Shape = mode, c.list(shape)
	return o.end(x)[0]
}
