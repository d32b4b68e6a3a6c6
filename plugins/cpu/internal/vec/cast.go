package vec

import (
	"math"

	"github.com/gohal/gohal/hal/tensor"
)

// castLoop leaves out the 16-bit floats, except from float32.
func castLoop[T Number](s Signature) loop {
	switch s.Out {
	case tensor.Float32:
		return loopOf(func(o operands[T, float32]) { o.unary(func(x T) float32 { return float32(x) }) })
	case tensor.Float64:
		return loopOf(func(o operands[T, float64]) { o.unary(func(x T) float64 { return float64(x) }) })
	case tensor.Bool:
		return loopOf(func(o operands[T, bool]) { o.unary(func(x T) bool { return x != 0 }) })
	case tensor.Int8:
		return toInteger[T, int8](math.MinInt8, math.MaxInt8)
	case tensor.Int16:
		return toInteger[T, int16](math.MinInt16, math.MaxInt16)
	case tensor.Int32:
		return toInteger[T, int32](math.MinInt32, math.MaxInt32)
	case tensor.Int64:
		return toInteger[T, int64](math.MinInt64, math.MaxInt64)
	case tensor.Uint8:
		return toInteger[T, uint8](0, math.MaxUint8)
	case tensor.Uint16:
		return toInteger[T, uint16](0, math.MaxUint16)
	case tensor.Uint32:
		return toInteger[T, uint32](0, math.MaxUint32)
	case tensor.Uint64:
		return toInteger[T, uint64](0, math.MaxUint64)
	}
	switch {
	case s.In[0] != tensor.Float32:
		return nil
	case s.Out == tensor.Float16:
		return unary(tensor.ToF16)
	}
	return unary(tensor.ToBF16)
}

func toInteger[T Number, U Integer](lowest, highest U) loop {
	if !tensor.Floats.Has(tensor.DTypeOf[T]()) {
		return loopOf(func(o operands[T, U]) { o.unary(func(x T) U { return U(x) }) })
	}
	// The upper bound may round up to a power of two, which is then the first value out of range.
	low, high := T(lowest), T(highest)
	return loopOf(func(o operands[T, U]) {
		o.unary(func(x T) U {
			switch {
			case x > low && x < high:
				return U(x)
			case x <= low:
				return lowest
			case x >= high:
				return highest
			}
			return 0
		})
	})
}
