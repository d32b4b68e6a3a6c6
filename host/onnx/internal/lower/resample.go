package lower

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// The kinds of Resize that op.Resize lacks: each axis in turn is a weighted sum of gathered taps.

// axisResizing is one axis of a Resize. Its numbers are float64 scalars.
type axisResizing struct {
	resizing
	axis           int
	from, scale    value
	count          value // of results, as int64
	roiFrom, roiTo value
}

func (r resizing) byTaps() value {
	all := func(x value) value {
		axes := r.axes
		if axes == nil {
			axes = span(0, rank(x))
		}
		var outside []value
		for i, axis := range axes {
			if a := r.along(i, axisOf(x, axis), len(axes)); !a.unchanged() {
				at := a.coordinate()
				if x = a.resample(x, at); a.roiFrom != nil {
					beyond := r.do(op.Or, r.less(at, 0), r.less(r.minus(a.from, 1), at))
					outside = append(outside, r.trailing(beyond, x.Rank()-1-a.axis))
				}
			}
		}
		for _, beyond := range outside {
			x = r.where(beyond, r.float("extrapolation_value", 0), x)
		}
		return x
	}
	if r.mode == "nearest" {
		return all(r.in[0])
	}
	return r.interpolating(func(x value) value { return r.castLike(all(r.widen(x)), x) })
}

// along describes entry i of the node's sizes, scales and region, which have this many entries.
func (r resizing) along(i, axis, entries int) axisResizing {
	number := func(vector value, i int) value { return r.cast(r.element(vector, i), tensor.Float64) }
	a := axisResizing{resizing: r, axis: axis, from: r.cast(r.size(r.in[0], axis), tensor.Float64)}
	if roi := r.nonEmpty(1); r.coordinates == "tf_crop_and_resize" {
		if a.roiFrom, a.roiTo = typed(tensor.Float64, 0), typed(tensor.Float64, 1); roi != nil {
			a.roiFrom, a.roiTo = number(roi, i), number(roi, entries+i)
		}
	}
	if r.scales != nil {
		a.scale = number(r.scales, i)
		a.count = r.toInt64(r.cast(r.times(a.from, a.scale), tensor.Float32))
	}
	if r.sizes != nil {
		a.count = r.element(r.sizes, i)
	}
	if a.scale == nil {
		a.scale = r.over(r.castLike(a.count, a.from), a.from)
	}
	return a
}

func (a axisResizing) unchanged() bool {
	return is(a.scale, 1) && (a.roiFrom == nil || is(a.roiFrom, 0) && is(a.roiTo, 1)) &&
		(a.coordinates != "tf_half_pixel_for_nn" || a.rounding == op.RoundDown && a.mode == "nearest")
}

// coordinate returns where in the input each result lies.
func (a axisResizing) coordinate() value {
	i, count := a.castLike(a.iota(a.count), a.from), a.castLike(a.count, a.from)
	length, last := count, a.minus(a.from, 1)
	if a.scales != nil {
		length = a.times(a.from, a.scale)
	}
	single := a.equal(length, 1)
	centre := a.over(a.plus(i, 0.5), a.scale)
	switch a.coordinates {
	case "asymmetric":
		return a.over(i, a.scale)
	case "tf_half_pixel_for_nn":
		return centre
	case "align_corners":
		return a.where(single, 0, a.over(a.times(i, last), a.minus(length, 1)))
	case "pytorch_half_pixel":
		return a.where(a.equal(count, 1), 0, a.minus(centre, 0.5))
	case "half_pixel_symmetric":
		return a.plus(a.minus(centre, 0.5), a.times(a.times(a.from, 0.5), a.minus(1.0, a.over(count, length))))
	case "tf_crop_and_resize":
		reach := a.times(a.minus(a.roiTo, a.roiFrom), last)
		offset := a.where(single, a.times(reach, 0.5), a.over(a.times(i, reach), a.minus(length, 1)))
		return a.plus(offset, a.times(a.roiFrom, last))
	}
	return a.minus(centre, 0.5)
}

func (a axisResizing) nearest(at value) value {
	switch a.rounding {
	case op.RoundDown:
		return a.do(op.Floor, at)
	case op.RoundUp:
		return a.do(op.Ceil, at)
	case op.RoundHalfUp:
		return a.do(op.Floor, a.plus(at, 0.5))
	}
	return a.do(op.Ceil, a.minus(at, 0.5))
}

func (a axisResizing) resample(x, at value) value {
	last := a.minus(a.from, 1)
	read := func(taps value) value { return a.gather(x, a.toInt64(a.clamp(taps, 0, last)), a.axis) }
	if a.mode == "nearest" {
		return read(a.nearest(at))
	}
	taps, weights := a.filter(at)
	weights = a.trailing(a.castLike(weights, x), x.Rank()-1-a.axis)
	return a.reduce(op.ReduceSum, a.times(read(taps), weights), a.axis)
}

// filter returns the positions that each result reads and their weights, both [taps, results].
func (a axisResizing) filter(at value) (taps, weights value) {
	radius, narrowing := 1.0, typed(tensor.Float64, 1)
	if a.mode == "cubic" {
		radius = 2
	}
	if a.flag("antialias") {
		narrowing = a.do(op.Min, a.scale, 1)
	}
	reach := a.do(op.Ceil, a.over(radius, narrowing))
	offsets := a.minus(a.castLike(a.iota(a.times(a.toInt64(reach), 2), 1), at), a.minus(reach, 1))
	taps = a.plus(a.do(op.Floor, at), offsets)
	distance := a.times(a.abs(a.minus(taps, at)), narrowing)
	if weights = a.tent(distance); a.mode == "cubic" {
		weights = a.cubic(distance, a.float("cubic_coeff_a", -0.75))
	}
	if a.flag("exclude_outside") {
		weights = a.where(a.both(a.atMost(0, taps), a.less(taps, a.from)), weights, 0)
	}
	total := a.reduceKeeping(op.ReduceSum, weights, 0)
	return taps, a.over(weights, a.where(a.equal(total, 0), 1, total))
}

// tent is the weight of linear interpolation at a distance.
func (b builder) tent(distance value) value { return b.do(op.Max, b.minus(1, distance), 0) }

// cubic is the weight of Keys' cubic convolution at a distance.
func (b builder) cubic(distance value, a float64) value {
	near := b.plus(b.times(b.affine(distance, a+2, -a-3), b.square(distance)), 1)
	far := b.times(b.times(b.minus(distance, 1), b.square(b.minus(distance, 2))), a)
	return b.where(b.atMost(distance, 1), near, b.where(b.less(distance, 2), far, 0))
}
