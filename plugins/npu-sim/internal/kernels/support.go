package kernels

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

type unit uint8

const (
	vectorUnit unit = iota
	cubeUnit
	mover // moves or converts elements, with the same bits as on any device
)

func (u unit) String() string {
	return [...]string{"the vector unit", "the cube unit", "the device"}[u]
}

// instruction is how the chip runs one operator.
type instruction struct {
	unit   unit
	dtypes tensor.DTypeSet // of the first operand
	passes int             // of the vector unit over the data; assumed, as no vendor publishes them
	always bool            // every profile has it
}

const (
	floats   tensor.DTypeSet = 1<<tensor.Float32 | 1<<tensor.Float16
	octets   tensor.DTypeSet = 1<<tensor.Int8 | 1<<tensor.Uint8
	numbers                  = floats | octets | 1<<tensor.Int32
	booleans tensor.DTypeSet = 1 << tensor.Bool
)

// instructionSet returns all that the simulator can run. A profile picks from it.
func instructionSet() map[*op.Kind]instruction {
	set := map[*op.Kind]instruction{}
	add := func(u unit, dtypes tensor.DTypeSet, passes int, kinds ...*op.Kind) {
		for _, kind := range kinds {
			set[kind] = instruction{unit: u, dtypes: dtypes & kind.DTypes, passes: passes}
		}
	}
	add(cubeUnit, floats|octets, 0, op.MatMul, op.Conv, op.ConvTranspose, op.MatMulInteger, op.ConvInteger)

	add(vectorUnit, numbers, 1, op.Add, op.Sub, op.Mul, op.Min, op.Max, op.Neg, op.Abs, op.Relu,
		op.Equal, op.Less, op.LessEqual, op.Where, op.MaxPool)
	add(vectorUnit, numbers, 3, op.AddUpdate, op.Quantize, op.Dequantize)
	add(vectorUnit, booleans, 1, op.And, op.Or, op.Not)
	add(vectorUnit, floats, 1, op.Floor, op.Ceil, op.Round, op.AvgPool,
		op.ReduceSum, op.ReduceMean, op.ReduceMax, op.ReduceMin)
	add(vectorUnit, floats, 2, op.Div, op.Sqrt, op.Exp, op.Log, op.Clip, op.LeakyRelu, op.Resize)
	add(vectorUnit, floats, 5, op.Pow, op.Sigmoid, op.HardSigmoid, op.HardSwish, op.Silu)
	add(vectorUnit, floats, 8, op.Tanh, op.Softmax, op.LogSoftmax, op.LayerNorm, op.RMSNorm)
	add(vectorUnit, floats, 16, op.Erf, op.Gelu)

	add(mover, numbers|booleans, 1, op.Cast)
	add(mover, numbers|booleans, 0, op.Pad, op.Gather)
	add(mover, tensor.All, 0, op.Fill)
	for _, kind := range op.All() {
		if kind.Class == op.View || kind == op.Concat || kind == op.Copy {
			set[kind] = instruction{unit: mover, dtypes: tensor.All, always: true}
		}
	}
	return set
}

// whyMissing explains the operators that such chips leave to a CPU.
func whyMissing(kind *op.Kind) string {
	switch kind {
	case op.Sin, op.Cos, op.Tan, op.Asin, op.Acos, op.Atan, op.Sinh, op.Cosh, op.Asinh, op.Acosh, op.Atanh:
		return "the vector unit has no trigonometric or hyperbolic functions but Tanh"
	case op.TopK, op.ArgMax, op.ArgMin, op.MaxPoolIndex, op.NonMaxSuppression:
		return "the vector unit cannot sort or track positions"
	case op.CumSum, op.CumProd:
		return "the vector unit cannot carry a result from one lane to the next"
	case op.GatherElements, op.ScatterElements:
		return "the device moves whole slices, not single indexed elements"
	case op.RandomUniform, op.RandomNormal:
		return "the device has no random number generator"
	}
	return ""
}

// refuses returns why the chip cannot run a node of an operator that it has, or "".
func (c core) refuses(in instruction, q hal.Query) string {
	kind, dtype := q.Op.Kind, q.Op.DType(q.In)
	switch {
	case !in.dtypes.Has(dtype):
		return fmt.Sprintf("%v runs %v on %v, not %v", in.unit, kind, in.dtypes, dtype)
	case !in.dtypes.Has(q.Out[0].DType) && kind == op.Cast:
		return fmt.Sprintf("%v casts to %v, not %v", in.unit, in.dtypes, q.Out[0].DType)
	case in.unit == vectorUnit && !(numbers | booleans).Has(q.Out[0].DType):
		return fmt.Sprintf("%v has no %v", in.unit, q.Out[0].DType)
	case in.unit == cubeUnit && dtype == tensor.Float32 && !c.HalfProducts:
		return "the cube unit takes no float32; the option half=true lets it round the operands to float16"
	case kind == op.Pad && q.Op.Mode != 0:
		return "the device pads only with a constant"
	case slices.Contains(kind.Params, op.ParamWindow):
		return c.refusesWindow(q)
	}
	return ""
}

// veto refuses the composite operators whose steps, each rounded to float16, would stray too far.
func (c core) veto(q hal.Query) string {
	kind := q.Op.Kind
	rounding := c.HalfVector || c.HalfProducts && kind == op.Attention
	switch {
	case rounding && kind.Composite() && q.Op.DType(q.In) == tensor.Float16:
		return fmt.Sprintf("a float16 %v must round once, and the device would round each of its steps", kind)
	case rounding && (kind == op.LayerNorm || kind == op.RMSNorm):
		return fmt.Sprintf("%s has no %v for %v, and its squares would overflow float16",
			c.Profile.Name, kind, q.Op.DType(q.In))
	}
	return ""
}

func (c core) refusesWindow(q hal.Query) string {
	window := q.Op.Window
	if len(q.In) > 1 && len(q.In[1].Shape) > 2 {
		window = q.In[1].Shape[2:]
	}
	if len(q.Late) > 0 || len(window) == 0 || slices.Min(window) < 1 {
		return "the window must be known when the model is loaded"
	}
	if len(window) > 2 {
		return "windows slide over one or two axes, not three"
	}
	for i, span := range window {
		if i < len(q.Op.Dilations) {
			span = (span-1)*q.Op.Dilations[i] + 1
		}
		if span > c.Profile.MaxWindow {
			return fmt.Sprintf("the window spans %d, and the limit is %d", span, c.Profile.MaxWindow)
		}
		if i < len(q.Op.Strides) && q.Op.Strides[i] > c.Profile.MaxStride {
			return fmt.Sprintf("the stride is %d, and the limit is %d", q.Op.Strides[i], c.Profile.MaxStride)
		}
	}
	return ""
}
