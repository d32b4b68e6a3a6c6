package kernels

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/cpu/internal/vec"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/compute"
)

func (k *backend) bindCumulative(b *sdk.Binding) (sdk.Func, error) {
	if l := lanesOf(b); l.inner >= 32 {
		return k.accumulateColumns(b, l), nil
	}
	return numericOf(b.In[0].DType).accumulate(k, b), nil
}

// drifts reports whether the running totals are so long that float32 ones need float64.
func drifts(b *sdk.Binding) bool {
	return b.In[0].DType == tensor.Float32 && b.In[0].Shape[b.Op.Axis] > 2*foldDepth
}

func (typed[T]) accumulate(k *backend, b *sdk.Binding) sdk.Func {
	l, run := lanesOf(b), accumulateLanes[T, T]
	if drifts(b) {
		run = accumulateLanes[T, float64]
	}
	return k.share(l.count(), 48*l.elements(), func(c *sdk.Call, _ *compute.Worker, lo, hi int) {
		run(c.Op, sdk.Data[T](c.Out[0]), sdk.Data[T](c.In[0]), l, lo, hi)
	})
}

func accumulateLanes[T, Total vec.Number](o *op.Op, dst, src []T, l lanes, lo, hi int) {
	var identity Total
	product, first, step := o.Kind == op.CumProd, 0, l.inner
	if product {
		identity = 1
	}
	if o.Reverse {
		first, step = (l.size-1)*step, -step
	}
	for strip := range l.strips(lo, hi, 1) {
		from := strip.start + first
		to, n := from, l.size
		if o.Exclusive {
			dst[to] = T(identity)
			to, n = to+step, n-1
		}
		runningTotals(dst, src, to, from, step, n, identity, product)
	}
}

//go:noinline
func runningTotals[T, Total vec.Number](dst, src []T, to, from, step, n int, total Total, product bool) {
	for ; n > 0; n, to, from = n-1, to+step, from+step {
		if product {
			total *= Total(src[from])
		} else {
			total += Total(src[from])
		}
		dst[to] = T(total)
	}
}

func (k *backend) accumulateColumns(b *sdk.Binding, l lanes) sdk.Func {
	const widest = 1024
	dtype, wide, fold := b.In[0].DType, b.In[0].DType, folds[b.Op.Kind]
	if drifts(b) {
		wide = tensor.Float64
	}
	widen, narrow, combine := vec.Cast(k.Path, dtype, wide), vec.Cast(k.Path, wide, dtype), fold.On(k.Path, wide).Pair
	identity, size := tensor.ScalarOf(wide, 0), dtype.Size()
	if fold == vec.Product {
		identity.SetFloat(0, 1)
	}
	return k.share(l.count(), 16*l.elements(), func(c *sdk.Call, w *compute.Worker, lo, hi int) {
		buffer := compute.Scratch[byte](w, 2*widest*wide.Size())
		for strip := range l.strips(lo, hi, widest) {
			totals, terms := buffer[:strip.width*wide.Size()], buffer[len(buffer)/2:][:strip.width*wide.Size()]
			k.mover(wide).Fill(totals, identity.Bytes())
			for i := range l.size {
				if c.Op.Reverse {
					i = l.size - 1 - i
				}
				at := (strip.start + i*l.inner) * size
				row := c.Out[0].Bytes[at:][:strip.width*size]
				if wide == dtype {
					terms = c.In[0].Bytes[at:]
				} else {
					widen.Run(terms, c.In[0].Bytes[at:], nil, nil)
				}
				if c.Op.Exclusive {
					narrow.Run(row, totals, nil, nil)
				}
				if combine.Run(totals, totals, terms, nil); !c.Op.Exclusive {
					narrow.Run(row, totals, nil, nil)
				}
			}
		}
	})
}
