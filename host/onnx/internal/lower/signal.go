package lower

import (
	"context"
	"math"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func signalOperators() table {
	return table{
		"DFT":             {1, 3, "axis inverse onesided", wide(fourier)},
		"STFT":            {2, 4, "onesided", wide(shortTimeFourier)},
		"HannWindow":      cosineWindow(0.5, -0.5),
		"HammingWindow":   cosineWindow(25.0/46, -21.0/46),
		"BlackmanWindow":  cosineWindow(0.42, -0.5, 0.08),
		"MelWeightMatrix": {5, 5, "output_datatype", one(melWeights)},
	}
}

// cosineWindow is the sum of the harmonics, each with its weight.
func cosineWindow(weights ...float64) operator {
	return operator{1, 1, "output_datatype periodic", one(func(n *node) value {
		size := n.scalar(n.in[0])
		period := n.cast(size, tensor.Float64)
		if n.int("periodic", 1) == 0 {
			period = n.minus(period, 1)
		}
		angle := n.over(n.times(n.castLike(n.iota(size), period), 2*math.Pi), period)
		window := typed(tensor.Float64, weights[0])
		for i, weight := range weights[1:] {
			window = n.plus(window, n.times(n.do(op.Cos, n.times(angle, i+1)), weight))
		}
		return n.cast(window, n.dtype("output_datatype", tensor.Float32))
	})}
}

func melWeights(n *node) value {
	number := func(input int) value { return n.cast(n.scalar(n.in[input]), tensor.Float64) }
	mel := func(hertz value) value { return n.do(op.Log1p, n.over(hertz, 700)) } // up to a factor, which cancels
	bands, length := n.toInt64(n.scalar(n.in[0])), n.toInt64(n.scalar(n.in[1]))
	lowest, points := mel(number(3)), n.castLike(n.iota(n.plus(bands, 2)), number(0))
	step := n.over(n.minus(mel(number(4)), lowest), n.plus(number(0), 2))
	hertz := n.times(n.minus(n.do(op.Exp, n.plus(n.times(points, step), lowest)), 1), 700)
	edges := n.do(op.Floor, n.over(n.times(hertz, n.plus(number(1), 1)), number(2)))
	low, centre, high := n.slice(edges, 0, 0, -2), n.slice(edges, 0, 1, -1), n.slice(edges, 0, 2, toEnd)
	bin := n.castLike(n.iota(n.plus(n.over(length, 2), 1), 1), edges)
	slope := func(foot value) value { return n.over(n.minus(bin, foot), n.minus(centre, foot)) }
	sides := n.where(n.less(bin, centre), slope(low), slope(high))
	weights := n.where(n.equal(bin, centre), 1, n.where(n.both(n.less(low, bin), n.less(bin, high)), sides, 0))
	return n.cast(weights, n.dtype("output_datatype", tensor.Float32))
}

// maxFourierLength bounds a transform, which is a product with a square matrix.
const maxFourierLength = 4096

// transform is a discrete Fourier transform.
type transform struct {
	length            value
	inverse, oneSided bool
}

func fourier(n *node) value {
	x, axis := n.in[0], integer(n.int("axis", 1))
	if n.opset >= 20 {
		axis = n.toInt64(n.scalar(n.argOr(2, integer(-2))))
	}
	shape := n.shape(x)
	axis = n.fromFront(axis, n.size(shape, 0))
	before, size, after := n.slice(shape, 0, 0, axis), n.gather(shape, axis, 0), n.slice(shape, 0, n.plus(axis, 1), -1)
	t := transform{size, n.flag("inverse"), n.flag("onesided")}
	if given := n.arg(1); given != nil {
		t.length = n.toInt64(n.scalar(given))
	} else if t.inverse && t.oneSided {
		t.length = n.times(n.minus(size, 1), 2)
	}
	x = n.reshape(x, n.product(before), size, n.product(after), n.size(x, -1))
	y := n.transpose(n.transform(t, n.transpose(x, 0, 2, 1, 3)), 0, 2, 1, 3)
	return n.reshape(y, before, n.size(y, 1), after, n.size(y, 3))
}

func shortTimeFourier(n *node) value {
	signal, step, window := n.in[0], n.toInt64(n.scalar(n.in[1])), n.arg(2)
	if signal.Rank() == 2 {
		signal = n.trailing(signal, 1) // as PyTorch exports a real one
	}
	signal = n.withRank(signal, 3)
	length := n.size(signal, 1)
	if given := n.arg(3); given != nil {
		length = n.toInt64(n.scalar(given))
	} else if window != nil {
		length = n.size(window, 0)
	}
	count := n.plus(n.over(n.minus(n.size(signal, 1), length), step), 1)
	frames := n.gather(signal, n.plus(n.times(n.iota(count, 1), step), n.iota(length)), 1)
	if window != nil {
		frames = n.times(frames, n.trailing(window, 1))
	}
	return n.transform(transform{length: length, oneSided: n.int("onesided", 1) != 0}, frames)
}

// transform applies t to x [_, _, samples, parts], where a real number has one part and a complex two.
func (n *node) transform(t transform, x value) value {
	if length, ok := known(t.length); ok && length > maxFourierLength {
		panic(unsupported("a transform of more than %d points", maxFourierLength))
	}
	half := n.plus(n.over(t.length, 2), 1)
	from, to := n.vec(t.length, n.size(x, 3)), n.vec(t.length, 2)
	if t.oneSided && t.inverse {
		from, to = n.vec(half, n.size(x, 3)), n.vec(t.length, 1)
	} else if t.oneSided {
		to = n.vec(half, 2)
	}
	if missing := n.minus(n.element(from, 0), n.size(x, 2)); !is(missing, 0) {
		x = n.padAxis(x, 2, 0, missing)
	}
	matrix := func(b builder) value { return t.matrix(b, x.DType(), from, to) }
	return n.reshape(n.matMul(n.matrices(x, 1, 1), n.once(matrix, from, to)), n.sizes(x, 0, 2), to)
}

// matrix returns what takes [samples, parts] of the sizes from to those of the sizes to.
func (t transform) matrix(b builder, dtype tensor.DType, from, to value) value {
	// Angles count quarters of a step, so that a sine is a cosine a whole number of them later.
	turn, sign := b.times(t.length, 4), -4
	if t.inverse {
		sign = 4
	}
	length := b.cast(t.length, tensor.Float64)
	cosines := b.do(op.Cos, b.over(b.times(b.castLike(b.iota(turn), length), math.Pi/2), length))
	sample := b.iota(b.element(from, 0), 1, 1, 1)
	phase := b.times(b.minus(b.iota(b.element(from, 1), 1, 1), b.iota(b.element(to, 1))), t.length)
	angles := b.do(op.Mod, b.plus(b.times(b.times(sample, sign), b.iota(b.element(to, 0), 1)), phase), turn)
	if t.inverse {
		cosines = b.over(cosines, length)
	}
	matrix := b.gather(b.cast(cosines, dtype), angles, 0)
	if t.inverse && t.oneSided { // most frequencies stand for their mirror images too
		alone := b.equal(b.do(op.Mod, b.times(sample, 2), t.length), 0)
		matrix = b.times(matrix, b.where(alone, typed(dtype, 1), 2))
	}
	return b.flatten(matrix, 2)
}

// maxPrecomputed bounds the elements of all the matrices that one import works out.
const maxPrecomputed = 1 << 21

// once works a matrix out now, and not in every run, if its sizes are known and it is small.
func (n *node) once(matrix func(builder) value, rows, columns value) value {
	size, ok := known(n.product(n.cast(n.vec(rows, columns), tensor.Float64)))
	if !ok || size < 1 || n.precomputed+size > maxPrecomputed {
		return matrix(n.builder)
	}
	n.precomputed += size
	b := builder{graph.NewBuilder()}
	b.Output("", matrix(b))
	return graph.Constant(must(graph.Evaluate(context.Background(), must(b.Graph()), nil, nil))[0])
}
