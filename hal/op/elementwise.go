package op

import (
	"math"

	"github.com/gohal/gohal/hal/tensor"
)

const (
	signedNumbers = tensor.Floats | tensor.Signed
	bitTypes      = tensor.Integers | 1<<tensor.Bool
)

// Functions of one number. Round takes ties to even. Not is logical on bool, and flips the bits
// of an integer. Sign keeps NaN.
var (
	Neg   = elementwise("Neg", 1, signedNumbers)
	Abs   = elementwise("Abs", 1, tensor.Numbers)
	Sign  = elementwise("Sign", 1, tensor.Numbers)
	Not   = elementwise("Not", 1, bitTypes)
	Floor = elementwise("Floor", 1, tensor.Floats)
	Ceil  = elementwise("Ceil", 1, tensor.Floats)
	Round = elementwise("Round", 1, tensor.Floats)
	Sqrt  = elementwise("Sqrt", 1, tensor.Floats)
	Exp   = elementwise("Exp", 1, tensor.Floats)
	Log   = elementwise("Log", 1, tensor.Floats)
	Log1p = elementwise("Log1p", 1, tensor.Floats)
	Erf   = elementwise("Erf", 1, tensor.Floats)
	Sin   = elementwise("Sin", 1, tensor.Floats)
	Cos   = elementwise("Cos", 1, tensor.Floats)
	Tan   = elementwise("Tan", 1, tensor.Floats)
	Asin  = elementwise("Asin", 1, tensor.Floats)
	Acos  = elementwise("Acos", 1, tensor.Floats)
	Atan  = elementwise("Atan", 1, tensor.Floats)
	Sinh  = elementwise("Sinh", 1, tensor.Floats)
	Cosh  = elementwise("Cosh", 1, tensor.Floats)
	Tanh  = elementwise("Tanh", 1, tensor.Floats)
	Asinh = elementwise("Asinh", 1, tensor.Floats)
	Acosh = elementwise("Acosh", 1, tensor.Floats)
	Atanh = elementwise("Atanh", 1, tensor.Floats)
)

// Functions of two numbers. Integer Div truncates. Rem has the sign of the dividend, and Mod that
// of the divisor. All three give 0 for an integer divisor of 0. An integer's negative power is
// truncated: 0 unless the base is 1 or -1. Min and Max give NaN if either operand is NaN. A shift
// by the width of the type or more gives 0.
var (
	Add        = elementwise("Add", 2, tensor.Numbers)
	Sub        = elementwise("Sub", 2, tensor.Numbers)
	Mul        = elementwise("Mul", 2, tensor.Numbers)
	Div        = elementwise("Div", 2, tensor.Numbers)
	Rem        = elementwise("Rem", 2, tensor.Numbers)
	Mod        = elementwise("Mod", 2, tensor.Integers)
	Pow        = elementwise("Pow", 2, tensor.Numbers)
	Min        = elementwise("Min", 2, tensor.Numbers)
	Max        = elementwise("Max", 2, tensor.Numbers)
	And        = elementwise("And", 2, bitTypes)
	Or         = elementwise("Or", 2, bitTypes)
	Xor        = elementwise("Xor", 2, bitTypes)
	ShiftLeft  = elementwise("ShiftLeft", 2, tensor.Unsigned)
	ShiftRight = elementwise("ShiftRight", 2, tensor.Unsigned)
)

// Comparisons, with bool results. Each is false if an operand is NaN.
var (
	Equal     = comparison("Equal", tensor.All)
	Less      = comparison("Less", tensor.Numbers)
	LessEqual = comparison("LessEqual", tensor.Numbers)
)

// Copy returns its operand. Between views, it is how elements move.
var Copy = elementwise("Copy", 1, tensor.All)

// Where (a, b, condition) takes a where the bool condition holds, and b elsewhere.
var Where = &Kind{
	Name: "Where", Class: Elementwise, MinInputs: 3, MaxInputs: 3, DTypes: tensor.All,
	Results: func(_ *Params, in []tensor.Type) ([]tensor.DType, error) {
		if in[2].DType != tensor.Bool {
			return nil, invalid("the condition is %v, not bool", in[2].DType)
		}
		return []tensor.DType{in[0].DType}, sameDType(in[:2])
	},
}

// Cast converts to the type To, with the same bits on every backend (any NaN may stand for a
// NaN). To a float it rounds once, ties to even. From a float to an integer it truncates and
// saturates, and NaN gives 0. Between integers it wraps. To bool, all but zero is true.
var Cast = &Kind{
	Name: "Cast", Class: Elementwise, MinInputs: 1, MaxInputs: 1, DTypes: tensor.All, Params: []Param{ParamTo},
	Results: func(p *Params, _ []tensor.Type) ([]tensor.DType, error) { return []tensor.DType{p.To}, nil },
}

// AddUpdate (dst, delta) is Alpha*dst + Beta*delta + Gamma, meant to be written over dst. Only
// delta broadcasts. Floats compute in float32 with the parameters rounded to float32. Integers
// need whole parameters, and wrap.
var AddUpdate = &Kind{
	Name: "AddUpdate", Class: Elementwise, MinInputs: 2, MaxInputs: 2,
	Params: []Param{ParamAlpha, ParamBeta, ParamGamma},
	DTypes: tensor.Halves | tensor.SetOf(tensor.Float32, tensor.Int32, tensor.Int16, tensor.Int8, tensor.Uint8),
	Results: func(p *Params, in []tensor.Type) ([]tensor.DType, error) {
		for _, v := range []float64{p.Alpha, p.Beta, p.Gamma} {
			if tensor.Integers.Has(in[0].DType) && (v != math.Trunc(v) || math.Abs(v) > 1<<53) {
				return nil, invalid("%v needs whole parameters, not %v", in[0].DType, v)
			}
		}
		return []tensor.DType{in[0].DType}, sameDType(in)
	},
	Shapes: stretchToFirst,
	Lower: lowering(func(w writer, p *Params, in []Value) Value {
		param := func(v float64) Value {
			t := tensor.ScalarOf(in[0].Type().DType, v)
			if tensor.Integers.Has(t.DType()) {
				t.SetInt(0, int64(v))
			}
			return w.Constant(t)
		}
		sum := w.do(Add, w.do(Mul, in[0], param(p.Alpha)), w.do(Mul, in[1], param(p.Beta)))
		return w.do(Add, sum, param(p.Gamma))
	}),
}

func elementwiseKinds() []*Kind {
	return []*Kind{
		Neg, Abs, Sign, Not, Floor, Ceil, Round, Sqrt, Exp, Log, Log1p, Erf, Sin, Cos, Tan, Asin, Acos, Atan,
		Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Add, Sub, Mul, Div, Rem, Mod, Pow, Min, Max, And, Or, Xor,
		ShiftLeft, ShiftRight, Equal, Less, LessEqual, Copy, Where, Cast, AddUpdate,
	}
}

func elementwise(name string, inputs int, dtypes tensor.DTypeSet) *Kind {
	return &Kind{Name: name, Class: Elementwise, MinInputs: inputs, MaxInputs: inputs, DTypes: dtypes}
}

func comparison(name string, dtypes tensor.DTypeSet) *Kind {
	k := elementwise(name, 2, dtypes)
	k.Results = resultOf(tensor.Bool)
	return k
}
