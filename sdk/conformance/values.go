package conformance

import (
	"math"
	"math/rand/v2"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/tensor"
)

// format describes a floating-point type.
type format struct {
	unit      float64 // the largest relative error of one rounding
	minNormal float64
	max       float64
}

var formats = map[hal.DType]format{
	hal.Float64:  {0x1p-53, 0x1p-1022, math.MaxFloat64},
	hal.Float32:  {0x1p-24, 0x1p-126, math.MaxFloat32},
	hal.Float16:  {0x1p-11, 0x1p-14, 65504},
	hal.BFloat16: {0x1p-8, 0x1p-126, 0x1.fep127},
}

// spacing returns the distance between neighbouring numbers around v.
func (f format) spacing(v float64) float64 {
	_, exponent := math.Frexp(min(max(math.Abs(v), f.minNormal), f.max))
	return math.Ldexp(f.unit, exponent)
}

// filler gives a tensor its elements.
type filler func(t *hal.Tensor, rng *rand.Rand)

func filled(fill filler, rng *rand.Rand, t hal.Type) *hal.Tensor {
	value := tensor.New(t)
	fill(value, rng)
	return value
}

func eachFloat(next func(i int, rng *rand.Rand) float64) filler {
	return func(t *hal.Tensor, rng *rand.Rand) {
		for i := range t.Len() {
			t.SetFloat(i, next(i, rng))
		}
	}
}

func between(low, high float64) filler {
	return eachFloat(func(_ int, rng *rand.Rand) float64 { return low + (high-low)*rng.Float64() })
}

// whole draws whole numbers from low up to but not including high.
func whole(low, high int) filler {
	return eachFloat(func(_ int, rng *rand.Rand) float64 { return float64(low + rng.IntN(high-low)) })
}

func oneOf(values ...float64) filler {
	return eachFloat(func(_ int, rng *rand.Rand) float64 { return values[rng.IntN(len(values))] })
}

// ordinaryBound is the largest magnitude of ordinary floats.
const ordinaryBound = 2

// ordinary draws floats of modest size, and integers that are small or of any size by turns.
func ordinary(t *hal.Tensor, rng *rand.Rand) {
	switch {
	case tensor.Floats.Has(t.DType()):
		between(-ordinaryBound, ordinaryBound)(t, rng)
	case t.DType() == hal.Bool:
		whole(0, 2)(t, rng)
	default:
		for i := range t.Len() {
			if t.SetInt(i, int64(rng.Uint64())); rng.IntN(2) == 0 {
				t.SetInt(i, int64(rng.IntN(13)-3))
			}
		}
	}
}

// forFloats uses fill on floats, and leaves other types ordinary.
func forFloats(fill filler) filler {
	return func(t *hal.Tensor, rng *rand.Rand) {
		if tensor.Floats.Has(t.DType()) {
			fill(t, rng)
		} else {
			ordinary(t, rng)
		}
	}
}

// wide draws floats of both signs whose exponents are spread evenly from -bits to bits.
func wide(bits float64) filler {
	return forFloats(eachFloat(func(_ int, rng *rand.Rand) float64 {
		return math.Copysign(math.Exp2(bits*(2*rng.Float64()-1)), rng.Float64()-0.5)
	}))
}

// sprinkled is ordinary, but for about one element in every so many, which is one of values.
func sprinkled(every int, values ...float64) filler {
	return forFloats(func(t *hal.Tensor, rng *rand.Rand) {
		ordinary(t, rng)
		for i := range (t.Len() + every - 1) / every {
			t.SetFloat(rng.IntN(t.Len()), values[i%len(values)])
		}
	})
}

var (
	nan = math.NaN()
	inf = math.Inf(1)
)

// specialCount is the length of each type's list of special values.
const specialCount = 40

// special cycles through the type's special values, repeating each so many times in a row. Two
// operands that repeat them 1 and specialCount times meet in every pair.
func special(repeat int) filler {
	return func(t *hal.Tensor, _ *rand.Rand) {
		floats, ints := specialFloats(formats[t.DType()]), specialInts(8*t.DType().Size())
		for i := range t.Len() {
			if at := i / repeat % specialCount; tensor.Floats.Has(t.DType()) {
				t.SetFloat(i, floats[at])
			} else {
				t.SetInt(i, ints[at])
			}
		}
	}
}

func specialFloats(f format) [specialCount]float64 {
	least := f.spacing(0)
	return [...]float64{
		0, math.Copysign(0, -1), nan, inf, -inf, f.max, -f.max, f.minNormal, -f.minNormal, least, -least,
		f.minNormal * 0.75, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 2, -2, 3, -3, 1 - f.unit, 1 + 2*f.unit, 0.5 - f.unit/2,
		20, -20, 88.5, -87, 127.5, 255.5, -129, 1e4, 65519, 65520, 0x1p31, -0x1p31, 0x1p32, 0x1p63,
	}
}

func specialInts(bits int) [specialCount]int64 {
	width, top := int64(bits), int64(1)<<(bits-1)
	return [...]int64{
		0, 1, -1, 2, -2, 3, -3, 7, -7, top, top - 1, top + 1, top >> 1, width - 1, width, width + 1, 32, 64, 100,
		127, 128, -128, -129, 255, 256, 257, 259, 2049, 2051, 32768, 65519, 65520, 65536,
		// Each of the last ones rounds wrongly if it passes through a narrower float first.
		1<<24 + 1, 1<<24 + 3, 1<<24 + 1<<16 + 1, 1<<53 + 1, 1<<60 + 1<<36 + 1, 1<<60 + 1<<52 + 1, -(1<<60 + 1<<36 + 1),
	}
}

// nearTies draws floats at, just below and just above the halfway points of another format.
func nearTies(of format) filler {
	return func(t *hal.Tensor, rng *rand.Rand) {
		own := formats[t.DType()]
		eachFloat(func(i int, rng *rand.Rand) float64 {
			tie := 1 + of.unit*float64(1+2*rng.IntN(100))
			return math.Ldexp(tie+2*own.unit*float64(i%3-1), rng.IntN(9)-4)
		})(t, rng)
	}
}

// mapFloats returns f of each element, in the given type.
func mapFloats(t *hal.Tensor, dtype hal.DType, f func(float64) float64) *hal.Tensor {
	out := tensor.New(tensor.TypeOf(dtype, t.Shape()...))
	for i := range t.Len() {
		out.SetFloat(i, f(t.Float(i)))
	}
	return out
}

func convert(t *hal.Tensor, dtype hal.DType) *hal.Tensor {
	if t.DType() == dtype {
		return t
	}
	return mapFloats(t, dtype, func(v float64) float64 { return v })
}

func randomBytes(rng *rand.Rand, size int) []byte {
	words := make([]uint64, (size+7)/8)
	for i := range words {
		words[i] = rng.Uint64()
	}
	return tensor.ToBytes(words)[:size]
}
