package reference

import (
	"math"
	"slices"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// multiplyAdd adds the product of a [m,k] and b [k,n] to c [m,n]. It takes four rows of b at a
// time, which is what makes whole networks bearable.
func multiplyAdd[T wide](c, a, b []T, m, k, n int) {
	for i := range m {
		sums, factors, row := c[i*n:][:n], a[i*k:][:k], 0
		for ; row+4 <= k; row += 4 {
			f0, f1, f2, f3 := factors[row], factors[row+1], factors[row+2], factors[row+3]
			b0, b1, b2, b3 := b[row*n:][:n], b[(row+1)*n:][:n], b[(row+2)*n:][:n], b[(row+3)*n:][:n]
			for j := range sums {
				sums[j] += f0*b0[j] + f1*b1[j] + f2*b2[j] + f3*b3[j]
			}
		}
		for ; row < k; row++ {
			for j, v := range b[row*n:][:n] {
				sums[j] += factors[row] * v
			}
		}
	}
}

// matrices is a stack of them, whose leading axes broadcast.
type matrices[T wide] struct {
	values     []T
	batch      tensor.Shape
	rows, cols int
}

func matricesOf[T wide](t *tensor.Tensor) matrices[T] {
	shape := t.Shape()
	for len(shape) < 2 {
		shape = append(tensor.Shape{1}, shape...)
	}
	lead := len(shape) - 2
	return matrices[T]{widened[T](t), shape[:lead], shape[lead], shape[lead+1]}
}

// at returns matrix i of the stack, stretched to that of result.
func (m matrices[T]) at(result *tensor.Tensor, i int) []T {
	batch, size := result.Shape()[:len(result.Shape())-2], m.rows*m.cols
	return m.values[stretchedAt(m.batch, batch, i)*size:][:size]
}

func matMul[T wide](_ *op.Op, in, out []*tensor.Tensor) {
	a, b := matricesOf[T](in[0]), matricesOf[T](in[1])
	product := make([]T, a.rows*b.cols)
	for i := range out[0].Len() / len(product) {
		clear(product)
		multiplyAdd(product, a.at(out[0], i), b.at(out[0], i), a.rows, a.cols, b.cols)
		store(out[0], i*len(product), product)
	}
}

// softmaxLine replaces a line by its softmax, or the logarithm of that.
func softmaxLine(line []float64, logarithm bool) {
	largest, sum := math.Inf(-1), 0.0
	for _, x := range line {
		largest = max(largest, x)
	}
	for i := range line {
		line[i] -= largest
		sum += math.Exp(line[i])
	}
	logSum := math.Log(sum)
	for i, x := range line {
		if line[i] = x - logSum; !logarithm {
			line[i] = math.Exp(x) / sum
		}
	}
}

func softmax(o *op.Op, in, out []*tensor.Tensor) {
	_, size, step := in[0].Shape().Around(o.Axis)
	line := make([]float64, size)
	for _, first := range lanes(in[0].Shape(), o.Axis) {
		load(line, in[0].Bytes(), in[0].DType(), first, step)
		softmaxLine(line, o.Kind == op.LogSoftmax)
		for i, v := range line {
			out[0].SetFloat(first+i*step, v)
		}
	}
}

func normalize(o *op.Op, in, out []*tensor.Tensor) {
	values, size := widenedCopy[float64](in[0]), in[0].Shape()[len(in[0].Shape())-1]
	for line := range slices.Chunk(values, size) {
		var mean, variance float64
		if o.Kind == op.LayerNorm {
			for _, x := range line {
				mean += x
			}
			mean /= float64(size)
		}
		for _, x := range line {
			variance += (x - mean) * (x - mean)
		}
		deviation := math.Sqrt(variance/float64(size) + o.Epsilon)
		for i, x := range line {
			if line[i] = (x - mean) / deviation; len(in) > 1 {
				line[i] *= in[1].Float(i)
			}
			if len(in) > 2 {
				line[i] += in[2].Float(i)
			}
		}
	}
	store(out[0], 0, values)
}

func attention(o *op.Op, in, out []*tensor.Tensor) {
	q, k, v := matricesOf[float64](in[0]), matricesOf[float64](in[1]), matricesOf[float64](in[2])
	mask := matrices[float64]{values: []float64{0}, rows: 1, cols: 1}
	if len(in) > 3 {
		mask = matricesOf[float64](in[3])
	}
	scores, result := make([]float64, k.rows), make([]float64, v.cols)
	for line := range out[0].Len() / v.cols {
		i, row := line/q.rows, line%q.rows
		query, keys := q.at(out[0], i)[row*q.cols:][:q.cols], k.at(out[0], i)
		bias := mask.at(out[0], i)[row%mask.rows*mask.cols:]
		for key := range scores {
			dot := 0.0
			for d, x := range query {
				dot += x * keys[key*k.cols+d]
			}
			scores[key] = o.Alpha*dot + bias[key%mask.cols]
		}
		softmaxLine(scores, false)
		clear(result)
		multiplyAdd(result, scores, v.at(out[0], i), 1, v.rows, v.cols)
		store(out[0], line*v.cols, result)
	}
}
