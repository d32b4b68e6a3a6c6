package lower

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// The operators that work on an image's windows laid out as columns.

// windowPlaces returns, for each spatial axis, where in the padded image each tap of each window
// lies. They broadcast to [taps..., windows...].
func (n *node) windowPlaces(axes int, taps, windows value) []value {
	strides, dilations := n.perAxis("strides", axes, 1), n.perAxis("dilations", axes, 1)
	places := make([]value, axes)
	for axis := range places {
		within := n.times(n.iota(n.element(taps, axis), ones(2*axes-1-axis)), dilations[axis])
		places[axis] = n.plus(within, n.times(n.iota(n.element(windows, axis), ones(axes-1-axis)), strides[axis]))
	}
	return places
}

func columnsToImage(n *node) value {
	x, space, taps := n.withRank(n.in[0], 3), n.vec(n.in[1]), n.vec(n.in[2])
	axes := max(staticSize(space, 0), staticSize(taps, 0))
	if axes < 1 || 2*axes > tensor.MaxRank {
		panic(unsupported("the image must be known to have 1 to %d spatial axes", tensor.MaxRank/2))
	}
	before, margins := n.margins(axes)
	padded := n.plus(space, margins)
	reach := n.plus(n.times(n.minus(taps, 1), n.vec(n.perAxis("dilations", axes, 1))), 1)
	windows := n.plus(n.over(n.minus(padded, reach), n.vec(n.perAxis("strides", axes, 1))), 1)
	at := integer(0)
	for axis, place := range n.windowPlaces(axes, taps, windows) {
		at = n.plus(n.times(at, n.element(padded, axis)), place)
	}
	planes := n.vec(n.size(x, 0), n.over(n.size(x, 1), n.product(taps)))
	x = n.reshape(x, planes, n.product(n.shape(at)))
	image := n.zeros(x.DType(), planes, n.product(padded))
	image = n.reshape(n.scatter(image, n.expand(n.flat(at), n.shape(x)), x, 2, op.ScatterAdd), planes, padded)
	crop := op.Params{Axes: span(2, 2+axes), Starts: before}
	return n.applyLate(op.Slice, crop, image, param(op.ParamEnds, n.plus(space, n.vec(before))))
}

// deformConv samples the columns, and multiplies them by the weights.
func deformConv(n *node) value {
	weights := n.in[1]
	x, axes := n.spatial(n.in[0], rankAtLeast(weights, 3)), weights.Rank()-2
	groups, shifts, batch := n.count("group", 1), n.count("offset_group", 1), n.size(x, 0)
	taps, windows := n.sizes(weights, 2, toEnd), n.sizes(n.withRank(n.in[2], 2+axes), 2, toEnd)
	if n.has("kernel_shape") && !weights.Type().Admits(
		tensor.TypeOf(weights.DType(), append([]int{tensor.Dynamic, tensor.Dynamic}, n.ints("kernel_shape")...)...)) {
		panic(invalid("kernel_shape does not fit weights %v", weights.Type()))
	}
	images := n.times(batch, shifts)
	p := n.pixelsOf(n.reshape(x, images, n.over(n.size(x, 1), shifts), n.sizes(x, 2, toEnd)))
	offsets := n.reshape(n.in[2], images, taps, axes, windows)
	before, _ := n.margins(axes)
	reads := make([][]tap, axes)
	for axis, place := range n.windowPlaces(axes, taps, windows) {
		at := n.plus(n.pick(offsets, 1+axes, axis), n.castLike(n.minus(place, before[axis]), offsets))
		reads[axis] = n.zeroOutside(n.linearTaps(at), n.castLike(p.sizes[axis], at))
	}
	columns := n.sample(p, n.iota(images, ones(2*axes)), reads, op.Add)
	if mask := n.arg(4); mask != nil {
		columns = n.times(columns, n.reshape(mask, images, taps, windows, 1))
	}
	filters, depth := n.size(weights, 0), n.volume(weights, 1, toEnd)
	columns = n.reshape(n.moveAxis(columns, -1, 1), batch, groups, depth, n.product(windows))
	weights = n.reshape(weights, groups, n.over(filters, groups), depth)
	y := n.reshape(n.matMul(weights, columns), batch, filters, windows)
	if bias := n.arg(3); bias != nil {
		return n.plus(y, n.perChannel(bias, y))
	}
	return y
}
