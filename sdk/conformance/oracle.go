package conformance

import (
	"cmp"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/reference"
	"github.com/gohal/gohal/hal/tensor"
)

// oracleUnit stands for the rounding of float64 arithmetic. It is 32 roundings, since the oracle
// has no wider type to hide its own errors in.
const oracleUnit = 0x1p-48

// problem is an operator in normal form, with its operands.
type problem struct {
	op  op.Op
	in  []*hal.Tensor
	out []hal.Type
}

// admissible returns an operand as the device's arithmetic may take it, so that the oracle and
// the device start from the same numbers.
func admissible(value *hal.Tensor, k *op.Kind, info hal.DeviceInfo) *hal.Tensor {
	dtype := value.DType()
	if !tensor.Floats.Has(dtype) || accuracyOf(k).class == sameBits {
		return value
	}
	value = convert(convert(value, cmp.Or(coarse(dtype, k, info), dtype)), dtype)
	if least := working(dtype, k, info).minNormal; info.FlushesDenormals {
		return mapFloats(value, dtype, func(v float64) float64 {
			if math.Abs(v) < least {
				return 0
			}
			return v
		})
	}
	return value
}

// coarse returns the 16-bit type that an operator's steps may be rounded to, or 0. The 16-bit
// floats compute as float32, so they share whatever the device does to that.
func coarse(dtype hal.DType, k *op.Kind, info hal.DeviceInfo) hal.DType {
	if dtype == hal.Float64 || accuracyOf(k).products != nil && k != op.Attention {
		return 0
	}
	return info.Elementwise
}

// working returns the precision and range that are left to values of a type.
func working(dtype hal.DType, k *op.Kind, info hal.DeviceInfo) format {
	own, other := formats[dtype], formats[cmp.Or(coarse(dtype, k, info), dtype)]
	return format{max(own.unit, other.unit), max(own.minNormal, other.minNormal), min(own.max, other.max)}
}

func (t *trial) reference(o op.Op, in ...*hal.Tensor) []*hal.Tensor {
	out, err := reference.Apply(o, in...)
	t.ok("the reference", err)
	return out
}

// expect works out what a problem's results must be on this device.
func (t *trial) expect(p problem, unbiased bool) []expectation {
	rule := accuracyOf(p.op.Kind)
	if rule.class == rounded && tensor.Floats.Has(p.out[0].DType) {
		return []expectation{t.expectRounded(p, rule, unbiased)}
	}
	var expectations []expectation
	for _, want := range t.reference(p.op, p.in...) {
		e := exactly(want)
		if rule.class == quantizing && t.info.Elementwise != 0 {
			e.limit = coarselyQuantized(want, formats[t.info.Elementwise])
		} else if rule.class != sameBits && tensor.Floats.Has(want.DType()) {
			e.limit = func(int) float64 { return 0 }
			t.allowOverflow(&e, p.op.Kind)
		}
		expectations = append(expectations, e)
	}
	return expectations
}

// coarselyQuantized is the limit on a device that may round quotients and scales to 16 bits.
// The quotient and the zero point may then each round the other way.
func coarselyQuantized(want *hal.Tensor, f format) func(int) float64 {
	if tensor.Floats.Has(want.DType()) {
		return func(i int) float64 { return 2 * f.spacing(want.Float(i)) }
	}
	return func(int) float64 { return 2 + math.Ldexp(4*f.unit, 8*want.DType().Size()) }
}

func (t *trial) allowOverflow(e *expectation, k *op.Kind) {
	narrowed := coarse(e.typ.DType, k, t.info) != 0
	e.saturates = t.info.Saturates && (narrowed || tensor.Halves.Has(e.typ.DType))
	if e.saturates || narrowed || accuracyOf(k).class == rounded {
		e.overflow = working(e.typ.DType, k, t.info).max
	}
}

func (t *trial) expectRounded(p problem, rule accuracy, unbiased bool) expectation {
	typ, wide := p.out[0], hal.Float64
	if !p.op.Kind.DTypes.Has(wide) {
		wide = hal.Float32
	}
	s := solved{t: t, op: p.op, in: slices.Clone(p.in)}
	for i, value := range s.in {
		if tensor.Floats.Has(value.DType()) {
			s.in[i] = convert(value, wide)
		}
	}
	s.want = t.reference(p.op, s.in...)[0]

	result, magnitude := working(typ.DType, p.op.Kind, t.info), rule.magnitude(s)
	relative, floor := t.allowance(s, rule, typ.DType)
	e := expectation{typ: typ, want: s.want, unbiased: unbiased, limit: func(i int) float64 {
		return result.spacing(s.want.Float(i)) + relative*magnitude(i) + floor
	}}
	t.allowOverflow(&e, p.op.Kind)
	return e
}

// allowance returns the error that arithmetic may add before a result is rounded: a share of the
// magnitude of its terms, and an absolute amount for what underflows.
func (t *trial) allowance(s solved, rule accuracy, dtype hal.DType) (relative, floor float64) {
	arithmetic := formats[cmp.Or(coarse(dtype, s.op.Kind, t.info), hal.Float32)]
	if dtype == hal.Float64 {
		arithmetic = format{oracleUnit, formats[dtype].minNormal, formats[dtype].max}
	}
	relative = rule.roundings(s) * arithmetic.unit
	// Operands that already have the products' type lose nothing, but attention's weights do.
	if narrow := t.info.Products; narrow != 0 && rule.products != nil && dtype != hal.Float64 &&
		(dtype != narrow || s.op.Kind == op.Attention) {
		operands := formats[narrow]
		relative += rule.products(s) * operands.unit
		if floor = 2 * ordinaryBound * operands.spacing(0); t.info.FlushesDenormals {
			floor = 2 * ordinaryBound * operands.minNormal
		}
	}
	if t.info.FlushesDenormals {
		floor += working(dtype, s.op.Kind, t.info).minNormal
	}
	if rule.underflows {
		floor += underflow(arithmetic)
	}
	return relative, floor
}

// underflow bounds a function's tiniest results, such as x/(1+exp(-x)) where the exp overflows.
func underflow(arithmetic format) float64 {
	return math.Log2(arithmetic.max) * arithmetic.minNormal
}

// solved is a problem in the oracle's wide type, with its result.
type solved struct {
	t    *trial
	op   op.Op
	in   []*hal.Tensor
	want *hal.Tensor
}

func (s solved) size(i int) float64 { return math.Abs(s.want.Float(i)) }

func absolute(value *hal.Tensor) *hal.Tensor { return mapFloats(value, value.DType(), math.Abs) }
