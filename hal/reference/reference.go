// Package reference is the executable meaning of each operator: plain, slow kernels that are
// easy to check by eye. Backends are tested against it. It knows nothing of devices or graphs.
//
// Kernels compute in the widest type of their operands' family (float64, int64 or uint64) and
// round or wrap once, on storing the result, unless the operator's definition names its steps.
package reference

import (
	"math"
	"slices"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// Apply checks an operator against its operands, and returns its results in new memory.
func Apply(o op.Op, in ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	types := make([]tensor.Type, len(in))
	for i, t := range in {
		if err := t.Check(); err != nil {
			return nil, err
		}
		types[i] = t.Type()
	}
	results, err := o.Infer(types)
	if err != nil {
		return nil, err
	}
	out := make([]*tensor.Tensor, len(results))
	for i, result := range results {
		if err := result.CheckStatic(); err != nil {
			return nil, err
		}
		out[i] = tensor.New(result)
	}
	if err := Run(&o, in, out); err != nil {
		return nil, err
	}
	return out, nil
}

// Run computes an operator that has passed [op.Op.Infer] into results of the inferred types,
// whatever they held before. An elementwise result may be the memory of an operand of its type.
// A backend's own operator runs too, if it is a view or has a decomposition.
func Run(o *op.Op, in, out []*tensor.Tensor) error {
	if o.Axis == op.Unknown || slices.Contains(o.Axes, op.Unknown) || slices.ContainsFunc(o.Scales, math.IsNaN) {
		return tensor.ErrInvalidArgument.Errorf("a parameter of %v is not known", o.Kind)
	}
	if run, ok := indexKernels[o.Kind]; ok {
		return run(o, in, out)
	}
	run, ok := kernels[o.Kind]
	switch {
	case !ok && o.Kind.Class == op.View:
		run = view
	case !ok && o.Kind.Composite():
		return decomposed(o, in, out)
	case !ok:
		return tensor.ErrUnsupported.Errorf("%v has no reference kernel", o.Kind)
	}
	if slices.ContainsFunc(out, func(t *tensor.Tensor) bool { return len(t.Bytes()) > 0 }) {
		run(o, in, out)
	}
	return nil
}

// A kernel cannot fail, and is called only if there is something to write.
type kernel func(o *op.Op, in, out []*tensor.Tensor)

// indexKernels are those that can meet bad data.
var indexKernels = map[*op.Kind]func(o *op.Op, in, out []*tensor.Tensor) error{
	op.Gather: gather, op.GatherElements: gatherElements, op.ScatterElements: scatterElements,
}

var kernels = func() map[*op.Kind]kernel {
	table := map[*op.Kind]kernel{}
	add := func(run kernel, kinds ...*op.Kind) {
		for _, kind := range kinds {
			table[kind] = run
		}
	}
	for kind, f := range floatFunctions {
		add(mapFloats(f), kind)
	}
	add(activation, op.LeakyRelu, op.Clip, op.HardSigmoid, op.Gelu)
	add(byFamily(unary[float64], unary[int64], unary[uint64]), op.Neg, op.Abs, op.Sign, op.Relu)
	add(byFamily(arithmetic[float64], arithmetic[int64], arithmetic[uint64]),
		op.Add, op.Sub, op.Mul, op.Min, op.Max, op.Equal, op.Less, op.LessEqual)
	add(byFamily(floatDivision, integerDivision[int64], integerDivision[uint64]), op.Div, op.Rem, op.Mod, op.Pow)
	add(bitwise, op.Not, op.And, op.Or, op.Xor, op.ShiftLeft, op.ShiftRight)
	add(byFamily(cast[float64], cast[int64], cast[uint64]), op.Cast)
	add(byFamily(addUpdateFloats, addUpdateIntegers, addUpdateIntegers), op.AddUpdate)
	add(where, op.Where)

	add(copyAll, op.Copy, op.Reshape, op.Squeeze, op.Unsqueeze, op.BitCast)
	add(concat, op.Concat)
	add(pad, op.Pad)
	add(resize, op.Resize)
	add(shapeOf, op.ShapeOf)
	add(fill, op.Fill)
	add(countUp, op.Iota)
	add(random, op.RandomUniform, op.RandomNormal)

	add(byFamily(reduce[float64], reduce[int64], reduce[uint64]),
		op.ReduceSum, op.ReduceProd, op.ReduceMax, op.ReduceMin, op.ReduceMean)
	add(byFamily(extreme[float64], extreme[int64], extreme[uint64]), op.ArgMax, op.ArgMin)
	add(byFamily(accumulate[float64], accumulate[int64], accumulate[uint64]), op.CumSum, op.CumProd)
	add(byFamily(topK[float64], topK[int64], topK[uint64]), op.TopK)
	add(nonMaxSuppression, op.NonMaxSuppression)

	add(byFamily(matMul[float64], matMul[int64], nil), op.MatMul)
	add(byFamily(conv[float64], conv[int64], nil), op.Conv)
	add(convTranspose, op.ConvTranspose)
	add(maxPool, op.MaxPool, op.MaxPoolIndex)
	add(avgPool, op.AvgPool)
	add(softmax, op.Softmax, op.LogSoftmax)
	add(normalize, op.LayerNorm, op.RMSNorm)
	add(attention, op.Attention)

	add(quantize, op.Quantize)
	add(dequantize, op.Dequantize)
	add(dynamicQuantize, op.DynamicQuantize)
	add(integerProduct(matMul[int64]), op.MatMulInteger)
	add(integerProduct(conv[int64]), op.ConvInteger)
	return table
}()

// byFamily picks a kernel by the type of the first operand. Bool counts as unsigned.
func byFamily(floats, signed, unsigned kernel) kernel {
	return func(o *op.Op, in, out []*tensor.Tensor) {
		switch dtype := in[0].DType(); {
		case tensor.Floats.Has(dtype):
			floats(o, in, out)
		case tensor.Signed.Has(dtype):
			signed(o, in, out)
		default:
			unsigned(o, in, out)
		}
	}
}
