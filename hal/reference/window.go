package reference

import (
	"iter"
	"math"
	"slices"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// overhang stands for a position beyond the padding; one on the padding is outside.
const overhang = outside - 1

// taps yields each tap of the window, in row-major order, with the position in the spatial axes
// of source that it reads for each position of those of result. The slice is reused.
func taps(p *op.Params, source, result tensor.Shape) iter.Seq2[int, []int] {
	source, result = source[2:], result[2:]
	return func(yield func(tap int, reads []int) bool) {
		reads, window := make([]int, result.Len()), tensor.Shape(p.Window)
		sourceStrides, resultStrides, windowStrides := source.Strides(), result.Strides(), window.Strides()
		for tap := range window.Len() {
			clear(reads)
			for axis, size := range source {
				first := tap/windowStrides[axis]%window[axis]*p.Dilations[axis] - p.Pads[axis]
				for i := range reads {
					switch at := first + i/resultStrides[axis]%result[axis]*p.Strides[axis]; {
					case at >= 0 && at < size:
						if reads[i] >= 0 {
							reads[i] += at * sourceStrides[axis]
						}
					case at >= size+p.Pads[len(source)+axis]:
						reads[i] = overhang
					default:
						reads[i] = min(reads[i], outside)
					}
				}
			}
			if !yield(tap, reads) {
				return
			}
		}
	}
}

// plane returns the number of elements in one channel.
func plane(t *tensor.Tensor) int { return t.Shape()[2:].Len() }

// startingSums returns the result of a convolution before any tap: its bias, or zeros.
func startingSums[T wide](in []*tensor.Tensor, out *tensor.Tensor) []T {
	sums := make([]T, out.Len())
	if len(in) > 2 {
		bias, size := widened[T](in[2]), plane(out)
		for i := range sums {
			sums[i] = bias[i/size%len(bias)]
		}
	}
	return sums
}

// conv adds, for each tap and group, the product of that tap's weights and what it reads.
func conv[T wide](o *op.Op, in, out []*tensor.Tensor) {
	x, sums := widened[T](in[0]), startingSums[T](in, out[0])
	from, to := in[0].Shape()[1]/o.Groups, out[0].Shape()[1]/o.Groups
	inPlane, outPlane := plane(in[0]), plane(out[0])
	weights, patches := make([]T, o.Groups*to*from), make([]T, from*outPlane)
	for tap, reads := range taps(&o.Params, in[0].Shape(), out[0].Shape()) {
		load(weights, in[1].Bytes(), in[1].DType(), tap, plane(in[1]))
		for group := range in[0].Shape()[0] * o.Groups { // of each image in turn
			clear(patches)
			for channel := range from {
				source, patch := x[(group*from+channel)*inPlane:], patches[channel*outPlane:]
				for i, at := range reads {
					if at >= 0 {
						patch[i] = source[at]
					}
				}
			}
			multiplyAdd(sums[group*to*outPlane:], weights[group%o.Groups*to*from:], patches, to, from, outPlane)
		}
	}
	store(out[0], 0, sums)
}

// convTranspose writes where conv would read.
func convTranspose(o *op.Op, in, out []*tensor.Tensor) {
	x, weights, sums := widened[float64](in[0]), widened[float64](in[1]), startingSums[float64](in, out[0])
	from, to := in[0].Shape()[1]/o.Groups, out[0].Shape()[1]/o.Groups
	inPlane, outPlane, window := plane(in[0]), plane(out[0]), plane(in[1])
	factors, products := make([]float64, from), make([]float64, inPlane)
	for tap, writes := range taps(&o.Params, out[0].Shape(), in[0].Shape()) {
		for channel := range len(sums) / outPlane { // of each image in turn
			group := channel / to
			convert(factors, weights, (group%o.Groups*from*to+channel%to)*window+tap, to*window)
			clear(products)
			multiplyAdd(products, factors, x[group*from*inPlane:], 1, from, inPlane)
			for i, at := range writes {
				if at >= 0 {
					sums[channel*outPlane+at] += products[i]
				}
			}
		}
	}
	store(out[0], 0, sums)
}

func maxPool(o *op.Op, in, out []*tensor.Tensor) {
	x, inPlane, outPlane := widened[float64](in[0]), plane(in[0]), plane(out[0])
	// Storing saturates, so this is the lowest value of an integer type too.
	largest, places := slices.Repeat([]float64{math.Inf(-1)}, out[0].Len()), slices.Repeat([]int64{-1}, out[0].Len())
	for _, reads := range taps(&o.Params, in[0].Shape(), out[0].Shape()) {
		for channel := range len(largest) / outPlane {
			source, best, place := x[channel*inPlane:], largest[channel*outPlane:], places[channel*outPlane:]
			for i, at := range reads {
				if at >= 0 && (place[i] < 0 || beats(source[at], best[i], true)) {
					best[i], place[i] = source[at], int64(at)
				}
			}
		}
	}
	if o.Kind == op.MaxPoolIndex {
		store(out[0], 0, places)
	} else {
		store(out[0], 0, largest)
	}
}

func avgPool(o *op.Op, in, out []*tensor.Tensor) {
	x, inPlane, outPlane := widened[float64](in[0]), plane(in[0]), plane(out[0])
	sums, counts := make([]float64, out[0].Len()), make([]float64, outPlane)
	for _, reads := range taps(&o.Params, in[0].Shape(), out[0].Shape()) {
		for i, at := range reads {
			counts[i] += truth[float64](at >= 0 || at == outside && o.CountPads)
		}
		for channel := range len(sums) / outPlane {
			for i, at := range reads {
				if at >= 0 {
					sums[channel*outPlane+i] += x[channel*inPlane+at]
				}
			}
		}
	}
	for i := range sums {
		sums[i] /= max(counts[i%outPlane], 1)
	}
	store(out[0], 0, sums)
}
