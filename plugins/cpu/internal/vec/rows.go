package vec

import (
	"math"

	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk/compute"
)

// rows is one call of a kernel on a row-major float32 matrix, which is not empty.
type rows struct {
	count, length         int
	dst, src              []float32
	result, shift, factor []float32 // a value for each row
	scale, bias           []float32 // a value for each column; they may be nil
}

// rowKernels are described with their twins, in portableRows.
type rowKernels struct {
	folds                                 [4]func(*rows)
	peak, squares, exp, expKeepingShifted func(*rows)
	normalize, spread                     func(*rows)
}

// Fold is a way to combine many values into one. A NaN spreads to the result.
type Fold uint8

// The folds.
const (
	Sum Fold = iota
	Product
	Max
	Min
)

// Kernel returns the elementwise function that the fold repeats.
func (f Fold) Kernel(path compute.Path, t tensor.DType) *Kernel {
	return Binary(path, [...]string{Sum: "Add", Product: "Mul", Max: "Max", Min: "Min"}[f], t)
}

// LongestSum is as many float32 values as one fold adds up with an error of a few roundings.
const LongestSum = 4096

// FoldRows sets each element of dst to the fold of one row of src. Rows are not empty.
func FoldRows[T Number](path compute.Path, f Fold, dst, src []T, length int) {
	src = src[:len(dst)*length]
	if tensor.DTypeOf[T]() != tensor.Float32 || length < 4 || len(dst) == 0 {
		foldRows(f, dst, src, length)
		return
	}
	r := rows{count: len(dst), length: length, result: asFloats(dst), src: asFloats(src)}
	rowKernelsOf(path).folds[f](noEscape(&r))
}

func asFloats[T Number](values []T) []float32 {
	return tensor.FromBytes[float32](tensor.ToBytes(values))
}

// Bounds returns the lowest and the highest of one or more values, or NaN if there is one.
func Bounds(path compute.Path, values []float32) (low, high float32) {
	low, high = values[0], values[0]
	for len(values) > 0 { // in parts, so that the second pass finds them in the cache
		var part [2]float32
		n := min(len(values), LongestSum)
		FoldRows(path, Min, part[:1], values, n)
		FoldRows(path, Max, part[1:], values, n)
		low, high, values = min(low, part[0]), max(high, part[1]), values[n:]
	}
	return low, high
}

// A block is as many rows as go through all their passes together. That hides the latency of
// each row's folds, and keeps the rows in the first-level cache.
const (
	blockRows   = 32
	blockFloats = 2048
)

// block is the memory for the values of each row.
type block struct {
	rows
	results, shifts, factors [blockRows]float32
}

// next moves on to the first rows of dst and src, and returns the rest.
func (b *block) next(dst, src []float32) (_, _ []float32) {
	b.count = min(blockRows, max(blockFloats/b.length, 1), len(src)/b.length)
	n := b.count * b.length
	b.dst, b.src = dst[:n], src[:n]
	b.result, b.shift, b.factor = b.results[:b.count], b.shifts[:b.count], b.factors[:b.count]
	return dst[n:], src[n:]
}

// sum calls a kernel that adds up each row, on parts of a row if that is long.
func (b *block) sum(kernel func(*rows)) {
	if b.length <= LongestSum {
		kernel(&b.rows)
		return
	}
	part, total := b.rows, 0.0
	for at := 0; at < b.length; at += LongestSum {
		part.dst, part.src, part.length = b.dst[at:], b.src[at:], min(LongestSum, b.length-at)
		kernel(noEscape(&part))
		total += float64(part.result[0])
	}
	b.result[0] = float32(total)
}

// Softmax writes the softmax of each row of src, or its logarithm, to dst, which may be src.
// Probabilities below 1e-38 may be zero.
func Softmax(path compute.Path, dst, src []float32, length int, logarithm bool) {
	k, b := rowKernelsOf(path), noEscape(&block{rows: rows{length: length}})
	for len(src) > 0 {
		dst, src = b.next(dst, src)
		b.result = b.shift
		k.peak(&b.rows)
		b.result = b.results[:b.count]
		if logarithm {
			b.sum(k.expKeepingShifted)
			for i, sum := range b.result {
				b.shift[i], b.factor[i] = float32(math.Log(float64(sum))), 1
			}
		} else {
			b.sum(k.exp)
			for i, sum := range b.result {
				b.shift[i], b.factor[i] = 0, 1/sum
			}
		}
		b.src = b.dst
		k.normalize(&b.rows)
	}
}

// Norm describes a normalisation of rows.
type Norm struct {
	Length      int
	Center      bool // take the mean away first
	Epsilon     float64
	Scale, Bias []float32 // Bias may be nil, or both
}

// Apply writes the normalised rows of src to dst, which may be src.
func (n *Norm) Apply(path compute.Path, dst, src []float32) {
	k, b := rowKernelsOf(path), noEscape(&block{rows: rows{length: n.Length}})
	if n.Scale != nil {
		b.scale = n.Scale[:n.Length]
	}
	if n.Bias != nil {
		b.bias = n.Bias[:n.Length]
	}
	for length := float64(n.Length); len(src) > 0; {
		dst, src = b.next(dst, src)
		if n.Center {
			b.sum(k.folds[Sum])
			for i, sum := range b.result {
				b.shift[i] = float32(float64(sum) / length)
			}
		}
		b.sum(k.squares)
		for i, squares := range b.result {
			b.factor[i] = float32(1 / math.Sqrt(float64(squares)/length+n.Epsilon))
		}
		k.normalize(&b.rows)
	}
}
