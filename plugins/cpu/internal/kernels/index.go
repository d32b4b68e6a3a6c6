package kernels

import (
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/cpu/internal/vec"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/compute"
)

type index interface{ int32 | int64 }

// position returns where an index points on an axis, and whether that is inside it.
func position[I index](i I, size int) (int, bool) {
	at := int(i)
	at += size & (at >> 63)
	return at, uint(at) < uint(size)
}

// checkIndices names the first index of a call that is out of range, if any.
func checkIndices(c *sdk.Call) error {
	if c.In[1].DType == tensor.Int32 {
		return checkEach(sdk.Data[int32](c.In[1]), c.In[0].Shape[c.Op.Axis])
	}
	return checkEach(sdk.Data[int64](c.In[1]), c.In[0].Shape[c.Op.Axis])
}

func checkEach[I index](indices []I, size int) error {
	for n, i := range indices {
		if _, ok := position(i, size); !ok {
			return hal.ErrInvalidArgument.Errorf("index %d at position %d is out of range for an axis of size %d", i, n, size)
		}
	}
	return nil
}

// shareIndexed is share for work that stops, and reports false, at an index out of range.
func (k *backend) shareIndexed(n, cost int, do func(c *sdk.Call, lo, hi int) bool) sdk.Func {
	var failed atomic.Bool
	run := k.share(n, cost, func(c *sdk.Call, _ *compute.Worker, lo, hi int) {
		if !do(c, lo, hi) {
			failed.Store(true)
		}
	})
	return func(c *sdk.Call) error {
		if err := run(c); err != nil || !failed.Swap(false) {
			return err
		}
		return checkIndices(c)
	}
}

func (k *backend) bindGather(b *sdk.Binding) (sdk.Func, error) {
	l, count := lanesOf(b), b.In[1].Shape.Len()
	bytes := l.inner * b.In[0].DType.Size()
	return k.shareIndexed(l.outer*count, l.outer*count*(bytes+24), func(c *sdk.Call, lo, hi int) bool {
		if c.In[1].DType == tensor.Int32 {
			return gather(c, sdk.Data[int32](c.In[1]), l.size, bytes, lo, hi)
		}
		return gather(c, sdk.Data[int64](c.In[1]), l.size, bytes, lo, hi)
	}), nil
}

// gather makes slices [lo, hi) of the result, each of the given bytes.
func gather[I index](c *sdk.Call, indices []I, size, bytes, lo, hi int) bool {
	ok := true
	for outer, first := lo/len(indices), lo%len(indices); ok && lo < hi; outer, first = outer+1, 0 {
		part := indices[first:min(len(indices), first+hi-lo)]
		dst, src := c.Out[0].Bytes[lo*bytes:], c.In[0].Bytes[outer*size*bytes:][:size*bytes]
		switch lo += len(part); bytes {
		case 1:
			ok = pick(dst, src, part)
		case 2:
			ok = pick(tensor.FromBytes[uint16](dst), tensor.FromBytes[uint16](src), part)
		case 4:
			ok = pick(tensor.FromBytes[uint32](dst), tensor.FromBytes[uint32](src), part)
		case 8:
			ok = pick(tensor.FromBytes[uint64](dst), tensor.FromBytes[uint64](src), part)
		default:
			ok = pickSlices(dst, src, part, size, bytes)
		}
	}
	return ok
}

func pick[T any, I index](dst, src []T, indices []I) bool {
	dst = dst[:len(indices)]
	for n, i := range indices {
		at, ok := position(i, len(src))
		if !ok {
			return false
		}
		dst[n] = src[at]
	}
	return true
}

func pickSlices[I index](dst, src []byte, indices []I, size, bytes int) bool {
	for n, i := range indices {
		at, ok := position(i, size)
		if !ok {
			return false
		}
		copy(dst[n*bytes:][:bytes], src[at*bytes:])
	}
	return true
}

// picker finds the elements of x that the indices of GatherElements or ScatterElements stand for,
// one row of indices at a time.
type picker struct {
	shape        tensor.Shape // of the indices
	strides      []int        // of x, but 0 on the indexed axis
	size, stride int          // of x on that axis
}

func newPicker(b *sdk.Binding) *picker {
	x, axis := b.In[0].Shape, b.Op.Axis
	p := &picker{shape: b.In[1].Shape, strides: x.Strides(), size: x[axis]}
	p.stride, p.strides[axis] = p.strides[axis], 0
	return p
}

// row returns how many indices from number first on, and below end, are in one row. The first of
// them counts from element base of x, and each next one from step further.
func (p *picker) row(first, end int) (count, base, step int) {
	last := len(p.shape) - 1
	count = min(end-first, p.shape[last]-first%p.shape[last])
	for axis := last; axis >= 0; axis-- {
		base += first % p.shape[axis] * p.strides[axis]
		first /= p.shape[axis]
	}
	return count, base, p.strides[last]
}

func (k *backend) bindGatherElements(b *sdk.Binding) (sdk.Func, error) {
	p, n, elements := newPicker(b), b.In[1].Shape.Len(), numericOf(b.In[0].DType)
	return k.shareIndexed(n, 32*n, func(c *sdk.Call, lo, hi int) bool { return elements.gatherElements(c, p, lo, hi) }), nil
}

func (typed[T]) gatherElements(c *sdk.Call, p *picker, lo, hi int) bool {
	dst, x := sdk.Data[T](c.Out[0]), sdk.Data[T](c.In[0])
	for ok := true; lo < hi; {
		count, base, step := p.row(lo, hi)
		if c.In[1].DType == tensor.Int32 {
			ok = gatherRow(dst[lo:], x, sdk.Data[int32](c.In[1])[lo:][:count], p, base, step)
		} else {
			ok = gatherRow(dst[lo:], x, sdk.Data[int64](c.In[1])[lo:][:count], p, base, step)
		}
		if lo += count; !ok {
			return false
		}
	}
	return true
}

func gatherRow[T vec.Number, I index](dst, x []T, indices []I, p *picker, base, step int) bool {
	dst, size, stride := dst[:len(indices)], p.size, p.stride
	for n, i := range indices {
		at, ok := position(i, size)
		if !ok {
			return false
		}
		dst[n] = x[base+at*stride]
		base += step
	}
	return true
}

func (k *backend) bindScatter(b *sdk.Binding) (sdk.Func, error) {
	p, elements := newPicker(b), numericOf(b.In[0].DType)
	copyAll, err := k.bindCopy(&sdk.Binding{In: b.In[:1], Out: b.Out})
	return inTurn(copyAll, func(c *sdk.Call) error {
		if !elements.scatter(c, p) {
			return checkIndices(c)
		}
		return nil
	}), err
}

// scatter runs on one thread, because updates to one position apply in order.
func (typed[T]) scatter(c *sdk.Call, p *picker) bool {
	dst, updates, mode := sdk.Data[T](c.Out[0]), sdk.Data[T](c.In[2]), c.Op.Mode
	if c.Out[0].DType == tensor.Bool && mode == op.ScatterAdd {
		mode = op.ScatterMax
	}
	for lo, ok := 0, true; lo < len(updates); c.Progress() {
		count, base, step := p.row(lo, len(updates))
		if c.In[1].DType == tensor.Int32 {
			ok = scatterRow(mode, dst, updates[lo:], sdk.Data[int32](c.In[1])[lo:][:count], p, base, step)
		} else {
			ok = scatterRow(mode, dst, updates[lo:], sdk.Data[int64](c.In[1])[lo:][:count], p, base, step)
		}
		if lo += count; !ok {
			return false
		}
	}
	return true
}

func scatterRow[T vec.Number, I index](mode op.Mode, dst, updates []T, indices []I, p *picker, base, step int) bool {
	updates, size, stride := updates[:len(indices)], p.size, p.stride
	for n, i := range indices {
		at, ok := position(i, size)
		if !ok {
			return false
		}
		target, update := &dst[base+at*stride], updates[n]
		base += step
		switch mode {
		case 0:
			*target = update
		case op.ScatterAdd:
			*target += update
		case op.ScatterMul:
			*target *= update
		case op.ScatterMax:
			*target = max(*target, update)
		default:
			*target = min(*target, update)
		}
	}
	return true
}
