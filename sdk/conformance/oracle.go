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
	seen := working(dtype, k, info)
	value = convert(convert(value, seen), dtype)
	if least := formats[seen].minNormal; info.FlushesDenormals {
		return mapFloats(value, dtype, func(v float64) float64 {
			if math.Abs(v) < least {
				return 0
			}
			return v
		})
	}
	return value
}

// working returns the narrowest type that an operator's values of one type may pass through.
func working(dtype hal.DType, k *op.Kind, info hal.DeviceInfo) hal.DType {
	if dtype == hal.Float32 && accuracyOf(k).products == nil {
		return cmp.Or(info.Elementwise, dtype)
	}
	return dtype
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
func coarselyQuantized(want *hal.Tensor, f format) func(int) float64 {
	if tensor.Floats.Has(want.DType()) {
		return func(i int) float64 { return 2 * f.spacing(want.Float(i)) }
	}
	return func(int) float64 { return 1 + math.Ldexp(4*f.unit, 8*want.DType().Size()) }
}

func (t *trial) allowOverflow(e *expectation, k *op.Kind) {
	seen := working(e.typ.DType, k, t.info)
	if e.saturates = t.info.Saturates && tensor.Halves.Has(seen); e.saturates || accuracyOf(k).class == rounded ||
		seen != e.typ.DType {
		e.overflow = formats[seen].max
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

	seen := working(typ.DType, p.op.Kind, t.info)
	result, arithmetic := formats[seen], formats[hal.Float32]
	if typ.DType == hal.Float64 {
		arithmetic = format{unit: oracleUnit, minNormal: result.minNormal}
	} else if seen != typ.DType {
		arithmetic = result
	}
	relative, floor := rule.roundings(s)*arithmetic.unit, 0.0
	if rule.products != nil && typ.DType == hal.Float32 && t.info.Products != 0 {
		operands := formats[t.info.Products]
		relative += rule.products(s) * operands.unit
		// An operand that underflows loses an absolute amount, however small it is.
		floor = 2 * ordinaryBound * operands.spacing(0)
		if t.info.FlushesDenormals {
			floor = 2 * ordinaryBound * operands.minNormal
		}
	}
	if t.info.FlushesDenormals {
		floor += result.minNormal
	}
	if rule.underflows {
		floor += 128 * arithmetic.minNormal
	}
	magnitude := rule.magnitude(s)
	e := expectation{typ: typ, want: s.want, unbiased: unbiased, limit: func(i int) float64 {
		return result.spacing(s.want.Float(i)) + relative*magnitude(i) + floor
	}}
	t.allowOverflow(&e, p.op.Kind)
	return e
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
