package kernels

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/cpu/internal/vec"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/compute"
)

// Running totals of float32 are kept in float64, or long ones would drift.
func (k *backend) bindCumulative(b *sdk.Binding) (sdk.Func, error) {
	if l := lanesOf(b); l.inner >= 32 {
		return k.accumulateColumns(b, l), nil
	}
	return numericOf(b.In[0].DType).accumulate(k, b), nil
}

func (typed[T]) accumulate(k *backend, b *sdk.Binding) sdk.Func {
	l, line := lanesOf(b), accumulateLine[T, T]
	if b.In[0].DType == tensor.Float32 {
		line = accumulateLine[T, float64]
	}
	return k.share(l.count(), 48*l.elements(), func(c *sdk.Call, _ *compute.Worker, lo, hi int) {
		dst, src := sdk.Data[T](c.Out[0]), sdk.Data[T](c.In[0])
		for strip := range l.strips(lo, hi, 1) {
			line(c.Op, dst[strip.start:], src[strip.start:], l)
		}
	})
}

func accumulateLine[T, Total vec.Number](o *op.Op, dst, src []T, l lanes) {
	var total Total
	product, from, step, n := o.Kind == op.CumProd, 0, l.inner, l.size
	if product {
		total = 1
	}
	if o.Reverse {
		from, step = (n-1)*step, -step
	}
	to := from
	if o.Exclusive {
		dst[to] = T(total)
		to, n = to+step, n-1
	}
	for range n {
		if product {
			total *= Total(src[from])
		} else {
			total += Total(src[from])
		}
		dst[to] = T(total)
		from, to = from+step, to+step
	}
}

func (k *backend) accumulateColumns(b *sdk.Binding, l lanes) sdk.Func {
	const widest = 1024
	dtype, wide, fold := b.In[0].DType, b.In[0].DType, folds[b.Op.Kind]
	if dtype == tensor.Float32 {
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
				widen.Run(terms, c.In[0].Bytes[at:], nil, nil)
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
