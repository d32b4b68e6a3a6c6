package lower

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func normalizationOperators() table {
	return table{
		"BatchNormalization":        {5, 5, "epsilon momentum spatial training_mode is_test", batchNorm},
		"InstanceNormalization":     {3, 3, "epsilon", one(instanceNorm)},
		"GroupNormalization":        {3, 3, "epsilon num_groups stash_type", one(groupNorm)},
		"LayerNormalization":        {2, 3, "axis epsilon stash_type", layerNorm},
		"RMSNormalization":          {2, 2, "axis epsilon stash_type", one(rmsNorm)},
		"LpNormalization":           {1, 1, "axis p", wide(lpNorm)},
		"MeanVarianceNormalization": {1, 1, "axes", wide(meanVarianceNorm)},
		"LRN":                       {1, 1, "alpha beta bias size", wide(localResponseNorm)},
	}
}

func (n *node) epsilon() float64 { return n.float("epsilon", 1e-5) }

// perChannel shapes a tensor that starts at the channels to broadcast against x.
func (b builder) perChannel(v, x value) value {
	if v = b.castLike(v, x); x.Rank() >= 0 {
		return b.trailing(v, x.Rank()-1-rank(v))
	}
	return b.reshape(v, -1, b.filled(integer(1), b.minus(b.size(b.shape(x), 0), 2)))
}

// moments returns the mean and the variance over some axes, which keep size 1.
func (b builder) moments(x value, axes ...int) (mean, variance value) {
	mean = b.reduceKeeping(op.ReduceMean, x, axes...)
	return mean, b.reduceKeeping(op.ReduceMean, b.square(b.minus(x, mean)), axes...)
}

func batchNorm(n *node) []value {
	n.inferenceOnly()
	x, wide := n.in[0], n.widen(n.in[0])
	var stats [4]value
	for i := range stats {
		stats[i] = n.castLike(n.in[1+i], wide)
	}
	scale, bias, mean, variance := stats[0], stats[1], stats[2], stats[3]
	out := make([]value, 3)
	if n.flag("training_mode") {
		seenMean, seenVariance := n.moments(wide, append([]int{0}, span(2, rankAtLeast(x, 2))...)...)
		mean, variance = n.flat(seenMean), n.flat(seenVariance)
		momentum := n.float("momentum", 0.9)
		for i, seen := range []value{mean, variance} {
			out[1+i] = n.castLike(n.plus(n.times(stats[2+i], momentum), n.times(seen, 1-momentum)), n.in[3+i])
		}
	} else if n.wants(1) {
		panic(unsupported("training mode before opset 14"))
	}
	factor := n.over(scale, n.do(op.Sqrt, n.plus(variance, n.epsilon())))
	out[0] = n.scaleChannels(x, factor, n.minus(bias, n.times(mean, factor)))
	return out
}

func (b builder) scaleChannels(x, scale, bias value) value {
	return b.plus(b.times(x, b.perChannel(scale, x)), b.perChannel(bias, x))
}

// normalizeGroups normalises each of a batch's groups of channels, and returns [batch, groups, rest].
func (n *node) normalizeGroups(x, groups value) value {
	x = n.reshape(x, n.size(x, 0), groups, n.over(n.volume(x, 1, toEnd), groups))
	return n.apply(op.LayerNorm, op.Params{Epsilon: n.epsilon()}, x)
}

func instanceNorm(n *node) value {
	x := n.in[0]
	return n.scaleChannels(n.reshape(n.normalizeGroups(x, n.size(n.in[1], 0)), n.shape(x)), n.in[1], n.in[2])
}

func groupNorm(n *node) value {
	x, groups := n.in[0], n.count("num_groups", 0)
	n.stashType()
	y := n.normalizeGroups(x, integer(groups))
	if n.opset < 21 && staticSize(n.in[1], 0) == groups {
		return n.reshape(n.scaleChannels(y, n.in[1], n.in[2]), n.shape(x))
	}
	return n.scaleChannels(n.reshape(y, n.shape(x)), n.in[1], n.in[2])
}

// stashType returns the type of the statistics. Kernels keep at least float32 whatever it says.
func (n *node) stashType() tensor.DType { return n.dtype("stash_type", tensor.Float32) }

// normalize applies LayerNorm or RMSNorm over the axes from the node's on.
func (n *node) normalize(kind *op.Kind) value {
	n.stashType()
	x, axis, affine := n.in[0], n.int("axis", -1), n.in[1:]
	in, last := []value{x}, axis == -1 || x.Rank() > 0 && axisOf(x, axis) == x.Rank()-1
	if !last {
		in[0] = n.reshape(x, n.sizes(x, 0, axis), n.volume(x, axis, toEnd))
	}
	for len(affine) > 0 && coversRow(affine[0], x, axis) {
		in, affine = append(in, n.flat(affine[0])), affine[1:]
	}
	y := n.apply(kind, op.Params{Epsilon: n.epsilon()}, in...)
	if !last {
		y = n.reshape(y, n.shape(x))
	}
	for i, v := range affine {
		y = n.do([]*op.Kind{op.Mul, op.Add}[len(in)-1+i], y, v)
	}
	return y
}

// coversRow reports whether v has one element for each of those that are normalised together.
func coversRow(v, x value, axis int) bool {
	if axis == -1 && v.Rank() == 1 && v.Shape()[0] > 1 {
		return true
	}
	return x.Rank() > 0 && v.Type().Static() && v.Shape().Equal(x.Shape()[axisOf(x, axis):])
}

// rmsNorm gives the type of the scale, which may differ from the input's.
func rmsNorm(n *node) value {
	scale := n.in[1]
	if scale.DType() != n.in[0].DType() {
		n.in[0] = n.widen(n.in[0])
		n.in[1] = n.castLike(scale, n.in[0])
	}
	return n.castLike(n.normalize(op.RMSNorm), scale)
}

func layerNorm(n *node) []value {
	y := n.normalize(op.LayerNorm)
	if !n.wants(1) && !n.wants(2) {
		return []value{y}
	}
	x := n.widen(n.in[0])
	mean, variance := n.moments(x, span(axisOf(x, n.int("axis", -1)), x.Rank())...)
	inverse := n.do(op.Div, 1, n.do(op.Sqrt, n.plus(variance, n.epsilon())))
	return []value{y, n.cast(mean, n.stashType()), n.cast(inverse, n.stashType())}
}

func lpNorm(n *node) value {
	x, axis := n.in[0], n.int("axis", -1)
	length := n.norm(x, n.count("p", 2), func(x value) value { return n.reduceKeeping(op.ReduceSum, x, axis) })
	return n.over(x, n.where(n.equal(length, 0), 1, length))
}

func meanVarianceNorm(n *node) value {
	x, axes := n.in[0], n.ints("axes")
	if !n.has("axes") {
		axes = []int{0, 2, 3}
	}
	mean, variance := n.moments(x, axes...)
	return n.over(n.minus(x, mean), n.plus(n.do(op.Sqrt, variance), 1e-9))
}

// localResponseNorm pools over the channels as if they were the rows of an image.
func localResponseNorm(n *node) value {
	x, size := n.in[0], n.count("size", 0)
	squares := n.reshape(n.square(x), n.size(x, 0), 1, n.size(x, 1), n.volume(x, 2, toEnd))
	p := op.Params{Window: []int{size, 1}, Pads: []int{(size - 1) / 2, 0, size / 2, 0}, CountPads: true}
	mean := n.reshape(n.apply(op.AvgPool, p, squares), n.shape(x))
	base := n.affine(mean, n.float("alpha", 1e-4), n.float("bias", 1))
	if beta := n.float("beta", 0.75); beta != 0.75 {
		return n.over(x, n.power(base, beta))
	}
	return n.over(x, n.do(op.Sqrt, n.times(base, n.do(op.Sqrt, base))))
}
