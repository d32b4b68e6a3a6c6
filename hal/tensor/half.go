package tensor

import (
	"math"

	"github.com/x448/float16"
)

// F16 holds the bits of an IEEE 754 half-precision number.
type F16 uint16

// BF16 holds the bits of a bfloat16 number: the upper half of a float32.
type BF16 uint16

// ToF16 rounds v to the nearest half-precision number, ties to even.
func ToF16(v float32) F16 { return F16(float16.Fromfloat32(v)) }

// ToBF16 rounds v to the nearest bfloat16 number, ties to even.
func ToBF16(v float32) BF16 {
	bits := math.Float32bits(v)
	if v != v {
		return BF16(bits>>16 | 0x40) // rounding could carry a NaN into infinity
	}
	return BF16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float32 widens h, exactly.
func (h F16) Float32() float32 { return float16.Float16(h).Float32() }

// Float32 widens h, exactly.
func (h BF16) Float32() float32 { return math.Float32frombits(uint32(h) << 16) }

// roundToOdd narrows v so that rounding it again, to 16 bits, gives what rounding v once would.
func roundToOdd(v float64) float32 {
	f := float32(v)
	if float64(f) == v || v != v {
		return f
	}
	bits := math.Float32bits(f)
	if math.Abs(float64(f)) > math.Abs(v) {
		bits--
	}
	return math.Float32frombits(bits | 1)
}
