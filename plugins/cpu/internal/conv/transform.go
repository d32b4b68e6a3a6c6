package conv

import "math"

const maxPoints = 8

type matrix [maxPoints][maxPoints]float32

// transform is one call of a kernel that applies a small matrix across rows: count times over, and
// for each of length columns, dst[i] = Σ matrix[i][j]*src[j]. Strides and steps count floats.
type transform struct {
	matrix               *matrix
	src, dst             []float32
	srcAt                int // where row 0 is; negative if that is not read
	srcStride, dstStride int // between rows
	srcStep, dstStep     int // between the count repeats
	count, length        int
	// Bit i of reads says that row i of src exists, and is not zeros. Bit i of writes asks for row i of dst.
	reads, writes int

	// Only the kernels for the output use these. The slices may be nil.
	bias, residual []float32
	activation     *Activation
}

func transformPortable(t *transform) {
	for n := range t.count {
		for i := range maxPoints {
			if t.writes>>i&1 == 0 {
				continue
			}
			at := n*t.dstStep + i*t.dstStride
			dst := t.dst[at:][:t.length]
			if t.residual != nil {
				copy(dst, t.residual[at:])
			} else {
				clear(dst)
			}
			for j, weight := range t.matrix[i] {
				if weight != 0 && t.reads>>j&1 != 0 {
					for c, v := range t.src[t.srcAt+n*t.srcStep+j*t.srcStride:][:t.length] {
						dst[c] += weight * v
					}
				}
			}
			if t.bias != nil {
				reduce(sum, dst, t.bias)
			}
			activate(t.activation, dst)
		}
	}
}

// step is a transform along one axis.
type step struct {
	matrix
	kernel        func(*transform)
	reads, writes int // rows
}

// line is the Toom-Cook algorithm that gives several results of a window along one axis for as many
// multiplications as it reads inputs.
type line struct {
	points, window, results int
	input, filter, output   step
}

// positivePoints are where polynomials are evaluated, besides their negatives, zero and infinity.
// They are exact in binary, and near enough to 1 to keep rounding errors small.
var positivePoints = map[int][]float64{4: {1}, 6: {0.625, 1.5}, 8: {0.5, 1, 2}}

func newLine(k *kernels, points, window int) *line {
	l := &line{points: points, window: window, results: points - window + 1}
	l.input = step{kernel: k.transform(k.inputs, points, 0), reads: points, writes: points}
	l.filter = step{kernel: k.transform(k.filters, points, window), reads: window, writes: points}
	l.output = step{kernel: k.transform(k.outputs, points, window), reads: points, writes: l.results}
	var finite []float64
	if points > 1 {
		finite = append(finite, 0)
	}
	for _, p := range positivePoints[points] {
		finite = append(finite, p, -p)
	}
	for i, p := range finite {
		roots, scale := append(finite[:i:i], finite[i+1:]...), 1.0
		for _, root := range roots {
			scale *= p - root
		}
		l.input.matrix[i] = polynomial(roots)
		for j := range window {
			l.filter.matrix[i][j] = float32(math.Pow(p, float64(j)) / scale)
		}
		for j := range l.results {
			l.output.matrix[j][i] = float32(math.Pow(p, float64(j)))
		}
	}
	infinity := points - 1
	l.input.matrix[infinity] = polynomial(finite)
	l.filter.matrix[infinity][window-1] = 1
	l.output.matrix[l.results-1][infinity] = 1
	return l
}

// polynomial returns the coefficients of Π(x-root), lowest power first.
func polynomial(roots []float64) (coefficients [maxPoints]float32) {
	coefficients[0] = 1
	for _, root := range roots {
		for power := maxPoints - 1; power >= 0; power-- {
			if coefficients[power] *= float32(-root); power > 0 {
				coefficients[power] += coefficients[power-1]
			}
		}
	}
	return coefficients
}

// rowBits sets the bits from lo up to hi.
func rowBits(lo, hi int) int { return 1<<hi - 1<<lo }

var noActivation Activation

// prepare returns a call of the step on all its rows.
func (s *step) prepare() transform {
	return transform{
		matrix: &s.matrix, count: 1, activation: &noActivation,
		reads: rowBits(0, s.reads), writes: rowBits(0, s.writes),
	}
}
