package reference

import (
	"math"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func quantize(_ *op.Op, in, out []*tensor.Tensor) {
	var w blocks[float64]
	for w.next(in, out[0]) {
		x, scale, zero := w.operands()
		for i := range x {
			x[i] = math.RoundToEven(float64(float32(x[i])/float32(scale[i]))) + zero[i]
		}
		w.store(out[0])
	}
}

func dequantize(_ *op.Op, in, out []*tensor.Tensor) {
	var w blocks[float64]
	for w.next(in, out[0]) {
		q, scale, zero := w.operands()
		for i := range q {
			q[i] = float64(float32(int32(int64(q[i]-zero[i]))) * float32(scale[i]))
		}
		w.store(out[0])
	}
}

func dynamicQuantize(o *op.Op, in, out []*tensor.Tensor) {
	var low, high float32
	for _, x := range tensor.Data[float32](in[0]) {
		low, high = min(low, x), max(high, x)
	}
	scale := (high - low) / 255
	if high == low {
		scale = 1
	}
	out[1].SetFloat(0, float64(scale))
	out[2].SetFloat(0, math.RoundToEven(float64(-low/scale)))
	quantize(o, []*tensor.Tensor{in[0], out[1], out[2]}, out)
}

// integerProduct runs a product on operands less their zero points.
func integerProduct(product kernel) kernel {
	return func(o *op.Op, in, out []*tensor.Tensor) {
		centered := make([]*tensor.Tensor, 2)
		for i := range centered {
			centered[i] = tensor.New(tensor.TypeOf(tensor.Int64, in[i].Shape()...))
			mapPairs([]*tensor.Tensor{in[i], in[2+i]}, centered[i], func(q, zero int64) int64 { return q - zero })
		}
		product(o, centered, out)
	}
}
