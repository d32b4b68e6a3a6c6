package host

import "github.com/gohal/gohal/hal/op"

// Products, windows, reductions and normalisations.

// MatMul is the matrix product of a [...,M,K] and b [...,K,N]; the leading axes broadcast.
func (o Ops) MatMul(a, b *Tensor) *Tensor { return o.do(op.MatMul, a, b) }

// MatMulInteger is the int32 product of a-aZero and b-bZero, which are 8-bit integers.
func (o Ops) MatMulInteger(a, b, aZero, bZero *Tensor) *Tensor {
	return o.do(op.MatMulInteger, a, b, aZero, bZero)
}

// DynamicQuantize maps the range of x onto uint8; see [op.DynamicQuantize].
func (o Ops) DynamicQuantize(x *Tensor) (q, scale, zero *Tensor) {
	o.begin(op.DynamicQuantize)
	out := o.end(x)
	return out[0], out[1], out[2]
}

// Softmax is exp(x) over its sum along an axis.
func (o Ops) Softmax(x *Tensor, axis int) *Tensor { return o.along(op.Softmax, axis, x) }

// LogSoftmax is the logarithm of [Ops.Softmax].
func (o Ops) LogSoftmax(x *Tensor, axis int) *Tensor { return o.along(op.LogSoftmax, axis, x) }

// LayerNorm normalises the last axis of x, and applies scale and bias. The bias may be nil, or both.
func (o Ops) LayerNorm(x, scale, bias *Tensor, epsilon float64) *Tensor {
	return o.normalize(op.LayerNorm, x, scale, bias, epsilon)
}

// RMSNorm is [Ops.LayerNorm] without taking the mean away.
func (o Ops) RMSNorm(x, scale, bias *Tensor, epsilon float64) *Tensor {
	return o.normalize(op.RMSNorm, x, scale, bias, epsilon)
}

func (o *Ops) normalize(kind *op.Kind, x, scale, bias *Tensor, epsilon float64) *Tensor {
	o.begin(kind).op.Epsilon = epsilon
	if scale == nil && bias == nil {
		return o.end(x)[0]
	}
	return o.endWith(bias, x, scale)
}

// Attention is Softmax(scale·q·kᵀ + mask)·v. The mask may be nil.
func (o Ops) Attention(q, k, v, mask *Tensor, scale float64) *Tensor {
	o.begin(op.Attention).op.Alpha = scale
	return o.endWith(mask, q, k, v)
}

// Window says how a convolution or a pool slides over [N, C, spatial...]. Each list has an entry
// for each spatial axis, or none for the default.
type Window struct {
	Size       []int // of a pool; a convolution takes it from its weights
	Strides    []int
	Dilations  []int
	Pads       []int   // those before each axis, then those after each
	Padding    op.Mode // [op.PadSameUpper] or [op.PadSameLower], in place of Pads
	Groups     int     // of a convolution
	OutputPads []int   // of ConvTranspose
	Ceil       bool    // of a pool: keep a last window that overhangs
	CountPads  bool    // of AvgPool: padding counts as zeros
}

func (o *Ops) slide(kind *op.Kind, w *Window) *Ops {
	c := o.begin(kind)
	p := &c.op.Params
	p.Window, p.Strides, p.Dilations = c.list(w.Size), c.list(w.Strides), c.list(w.Dilations)
	p.Pads, p.OutputPads = c.list(w.Pads), c.list(w.OutputPads)
	p.Padding, p.Groups, p.Ceil, p.CountPads = w.Padding, w.Groups, w.Ceil, w.CountPads
	c.keyed = windowParams // so that one which the operator does not take is refused
	return o
}

var windowParams = []op.Param{
	op.ParamWindow, op.ParamStrides, op.ParamDilations, op.ParamPads, op.ParamOutputPads,
	op.ParamPadding, op.ParamGroups, op.ParamCeil, op.ParamCountPads,
}

// Conv convolves x [N,C,...] with weights [M,C/Groups,...]. The bias [M] may be nil.
func (o Ops) Conv(x, weights, bias *Tensor, w Window) *Tensor {
	return o.slide(op.Conv, &w).endWith(bias, x, weights)
}

// ConvTranspose is the transpose of [Ops.Conv], with weights [C,M/Groups,...].
func (o Ops) ConvTranspose(x, weights, bias *Tensor, w Window) *Tensor {
	return o.slide(op.ConvTranspose, &w).endWith(bias, x, weights)
}

// ConvInteger is the int32 convolution of x-xZero and weights-weightZero, which are 8-bit integers.
func (o Ops) ConvInteger(x, weights, xZero, weightZero *Tensor, w Window) *Tensor {
	return o.slide(op.ConvInteger, &w).end(x, weights, xZero, weightZero)[0]
}

// MaxPool takes the largest element under each window.
func (o Ops) MaxPool(x *Tensor, w Window) *Tensor { return o.slide(op.MaxPool, &w).end(x)[0] }

// MaxPoolIndex gives the position, within the spatial axes, of each element that MaxPool takes.
func (o Ops) MaxPoolIndex(x *Tensor, w Window) *Tensor { return o.slide(op.MaxPoolIndex, &w).end(x)[0] }

// AvgPool takes the mean under each window.
func (o Ops) AvgPool(x *Tensor, w Window) *Tensor { return o.slide(op.AvgPool, &w).end(x)[0] }

// ReduceSum sums over the given axes, or over all, and drops them. [Ops.Unsqueeze] puts them back.
func (o Ops) ReduceSum(x *Tensor, axes ...int) *Tensor { return o.onAxes(op.ReduceSum, x, axes) }

// ReduceProd is [Ops.ReduceSum] for the product.
func (o Ops) ReduceProd(x *Tensor, axes ...int) *Tensor { return o.onAxes(op.ReduceProd, x, axes) }

// ReduceMax is [Ops.ReduceSum] for the largest element.
func (o Ops) ReduceMax(x *Tensor, axes ...int) *Tensor { return o.onAxes(op.ReduceMax, x, axes) }

// ReduceMin is [Ops.ReduceSum] for the smallest element.
func (o Ops) ReduceMin(x *Tensor, axes ...int) *Tensor { return o.onAxes(op.ReduceMin, x, axes) }

// ReduceMean is [Ops.ReduceSum] for the mean.
func (o Ops) ReduceMean(x *Tensor, axes ...int) *Tensor { return o.onAxes(op.ReduceMean, x, axes) }

// ArgMax gives the int64 position of the first largest element along an axis, which it drops.
func (o Ops) ArgMax(x *Tensor, axis int) *Tensor { return o.along(op.ArgMax, axis, x) }

// ArgMin is [Ops.ArgMax] for the smallest.
func (o Ops) ArgMin(x *Tensor, axis int) *Tensor { return o.along(op.ArgMin, axis, x) }

// CumSum gives the running sum along an axis.
func (o Ops) CumSum(x *Tensor, axis int) *Tensor { return o.along(op.CumSum, axis, x) }

// CumProd gives the running product along an axis.
func (o Ops) CumProd(x *Tensor, axis int) *Tensor { return o.along(op.CumProd, axis, x) }

// TopK gives the k largest elements along an axis, in order, and their int64 positions.
func (o Ops) TopK(x *Tensor, k, axis int) (values, indices *Tensor) {
	c := o.begin(op.TopK)
	c.op.Count, c.op.Axis = k, axis
	out := o.end(x)
	return out[0], out[1]
}

// NonMaxSuppression picks up to count boxes for each batch and class; see [op.NonMaxSuppression].
func (o Ops) NonMaxSuppression(boxes, scores, overlap, threshold *Tensor, count int) *Tensor {
	o.begin(op.NonMaxSuppression).op.Count = count
	return o.end(boxes, scores, overlap, threshold)[0]
}
