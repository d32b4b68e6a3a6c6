package op

import "github.com/gohal/gohal/hal/tensor"

const (
	byteTypes      tensor.DTypeSet = 1<<tensor.Int8 | 1<<tensor.Uint8
	quantizedTypes                 = byteTypes | 1<<tensor.Int16 | 1<<tensor.Uint16
	scaleTypes                     = tensor.Halves | 1<<tensor.Float32
)

// Quantize (x, scale, zero) is round(x/scale) + zero in float32, ties to even, saturated to the
// type of zero. Scale and zero broadcast to x.
var Quantize = &Kind{
	Name: "Quantize", Class: Elementwise, MinInputs: 3, MaxInputs: 3, DTypes: scaleTypes, Shapes: stretchToFirst,
	Results: func(_ *Params, in []tensor.Type) ([]tensor.DType, error) {
		if !quantizedTypes.Has(in[2].DType) {
			return nil, invalid("cannot quantize to %v", in[2].DType)
		}
		return []tensor.DType{in[2].DType}, sameDType(in[:2])
	},
	Lower: lowering(func(w writer, _ *Params, in []Value) Value {
		return w.do(Add, w.do(Round, w.do(Div, in[0], in[1])), w.cast(in[2], tensor.Float32))
	}),
}

// Dequantize (q, scale, zero) is (q-zero) * scale, in the type of scale. Scale and zero broadcast to q.
var Dequantize = &Kind{
	Name: "Dequantize", Class: Elementwise, MinInputs: 3, MaxInputs: 3, Shapes: stretchToFirst,
	DTypes: quantizedTypes | 1<<tensor.Int32,
	Results: func(_ *Params, in []tensor.Type) ([]tensor.DType, error) {
		if !scaleTypes.Has(in[1].DType) {
			return nil, invalid("cannot dequantize to %v", in[1].DType)
		}
		return []tensor.DType{in[1].DType}, sameDType([]tensor.Type{in[0], in[2]})
	},
	Lower: lowering(func(w writer, _ *Params, in []Value) Value {
		return w.do(Mul, w.cast(w.centered(in[0], in[2]), tensor.Float32), in[1])
	}),
}

// DynamicQuantize maps the range of float32 x, widened to hold 0, onto uint8. It returns the
// quantized tensor, the scalar scale (1 if the range is empty) and the scalar zero point.
var DynamicQuantize = &Kind{
	Name: "DynamicQuantize", MinInputs: 1, MaxInputs: 1, DTypes: tensor.SetOf(tensor.Float32),
	Results: func(*Params, []tensor.Type) ([]tensor.DType, error) {
		return []tensor.DType{tensor.Uint8, tensor.Float32, tensor.Uint8}, nil
	},
	Shapes: func(_ *Params, in []tensor.Type) ([]tensor.Shape, error) {
		return []tensor.Shape{in[0].Shape, nil, nil}, nil
	},
	Lower: func(b Builder, _ *Params, in []Value) []Value {
		w, x := writer{b}, in[0]
		low, high := w.with(Min, w.do(ReduceMin, x), 0), w.with(Max, w.do(ReduceMax, x), 0)
		scale := w.do(Where, w.like(x, 1), w.with(Div, w.do(Sub, high, low), 255), w.do(Equal, high, low))
		zero := w.cast(w.do(Round, w.do(Neg, w.do(Div, low, scale))), tensor.Uint8)
		return []Value{w.do(Quantize, x, scale, zero), scale, zero}
	},
}

// MatMulInteger (a, b, aZero, bZero) is the int32 [MatMul] of a-aZero and b-bZero. Each of a and
// b is int8 or uint8, and its zero point has its type and broadcasts to it.
var MatMulInteger = integerProduct("MatMulInteger", MatMul)

// ConvInteger (x, weights, xZero, weightZero) is the int32 [Conv] of operands as for [MatMulInteger].
var ConvInteger = integerProduct("ConvInteger", Conv)

func quantizedKinds() []*Kind {
	return []*Kind{Quantize, Dequantize, DynamicQuantize, MatMulInteger, ConvInteger}
}

func (w writer) centered(q, zero Value) Value {
	return w.do(Sub, w.cast(q, tensor.Int32), w.cast(zero, tensor.Int32))
}

func integerProduct(name string, product *Kind) *Kind {
	return &Kind{
		Name: name, MinInputs: 4, MaxInputs: 4, DTypes: byteTypes, Params: product.Params,
		Results: func(_ *Params, in []tensor.Type) ([]tensor.DType, error) {
			if !byteTypes.Has(in[1].DType) || in[2].DType != in[0].DType || in[3].DType != in[1].DType {
				return nil, invalid("want int8 or uint8 operands and zero points of their types, not %v", in)
			}
			return []tensor.DType{tensor.Int32}, nil
		},
		Shapes: func(p *Params, in []tensor.Type) ([]tensor.Shape, error) {
			for i := range 2 {
				if err := stretchesTo(in[2+i].Shape, in[i].Shape); err != nil {
					return nil, err
				}
			}
			return product.Shapes(p, in[:2])
		},
		Lower: lowering(func(w writer, p *Params, in []Value) Value {
			return w.Apply(Op{Kind: product, Params: *p}, w.centered(in[0], in[2]), w.centered(in[1], in[3]))
		}),
	}
}
