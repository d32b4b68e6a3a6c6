package lower

import (
	"math"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// Regions are pooled one at a time, since each has its own number of samples.

func roiAlign(n *node) value {
	x, regions := n.withRank(n.in[0], 4), n.times(n.withRank(n.in[1], 2), n.float("spatial_scale", 1))
	p, bins := n.pixelsOf(x), []int{n.count("output_height", 1), n.count("output_width", 1)}
	starts := n.slice(regions, 1, 0, 2)
	lengths := n.minus(n.slice(regions, 1, 2, 4), starts)
	if n.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel" && n.opset >= 16 {
		starts = n.minus(starts, 0.5)
	} else {
		lengths = n.do(op.Max, lengths, 1)
	}
	count, images, average := n.size(regions, 0), n.vec(n.in[2]), n.choice("mode", "avg", "max") == "avg"
	pooled := n.loop(count, nil, func(b builder, region value, _ []value) []value {
		start, length := b.gather(starts, region, 0), b.gather(lengths, region, 0)
		axes := make([][]tap, 2)
		for axis := range axes {
			after := 1 - axis // also its place in a region, which has x first
			axes[axis] = n.binTaps(b, b.element(start, after), b.element(length, after),
				p.sizes[axis], bins[axis], after)
		}
		image := b.gather(images, region, 0)
		image = b.provided(b.atMost(0, image), image)
		if average {
			return []value{b.reduce(op.ReduceMean, b.sample(p, image, axes, op.Add), 0, 1)}
		}
		return []value{b.reduce(op.ReduceMax, b.sample(p, image, axes, op.Max), 0, 1)}
	})[0]
	return n.moveAxis(n.reshape(pooled, count, bins, n.size(x, 1)), -1, 1)
}

// binTaps returns those of the samples in a region's bins along one axis, which has others after
// it. They broadcast to [samples down, samples across, bins down, bins across].
func (n *node) binTaps(b builder, start, length, size value, bins, after int) []tap {
	width, size := b.over(length, bins), b.castLike(size, start)
	samples := b.toInt64(b.do(op.Ceil, width))
	if n.int("sampling_ratio", 0) > 0 {
		samples = integer(n.count("sampling_ratio", 0))
	}
	taken := b.do(op.Max, samples, 1) // an empty region has one sample with no weight
	within := b.over(b.plus(b.castLike(b.iota(taken, ones(2+after)), start), 0.5), b.castLike(taken, start))
	at := b.plus(start, b.times(b.plus(b.castLike(b.iota(bins, ones(after)), start), within), width))
	counts := b.both(b.both(b.atMost(-1, at), b.atMost(at, size)), b.less(0, samples))
	taps := b.linearTaps(b.clamp(at, 0, b.minus(size, 1)))
	for i, t := range taps {
		taps[i].weight = b.where(counts, t.weight, 0)
	}
	return taps
}

func maxRoiPool(n *node) value {
	n.require("pooled_shape")
	x, regions, bins := n.withRank(n.in[0], 4), n.withRank(n.in[1], 2), n.perAxis("pooled_shape", 2, 1)
	corners := n.times(n.slice(regions, 1, 1, 5), n.float("spatial_scale", 1))
	corners = n.toInt64(n.plus(corners, n.times(n.do(op.Sign, corners), 0.5)))
	count := n.size(regions, 0)
	pooled := n.loop(count, nil, func(b builder, region value, _ []value) []value {
		image := b.gather(x, b.toInt64(b.element(b.gather(regions, region, 0), 0)), 0)
		box := b.gather(corners, region, 0)
		for axis, count := range bins {
			image = b.maxInBins(b.moveAxis(image, 1, -1), b.element(box, 1-axis), b.element(box, 3-axis), count)
		}
		return []value{b.where(b.equal(image, math.Inf(-1)), 0, image)}
	})[0]
	return n.reshape(pooled, count, n.size(x, 1), bins)
}

// maxInBins pools the last axis from one position to another, both included.
func (b builder) maxInBins(x, first, last value, bins int) value {
	length := b.do(op.Max, b.plus(b.minus(last, first), 1), 1)
	width, bin := b.over(b.cast(length, tensor.Float32), bins), b.cast(b.iota(bins, 1), tensor.Float32)
	at := b.cast(b.minus(b.iota(b.size(x, -1)), first), tensor.Float32)
	low, high := b.do(op.Floor, b.times(bin, width)), b.do(op.Ceil, b.times(b.plus(bin, 1), width))
	inside := b.both(b.atMost(low, at), b.less(at, high))
	return b.reduce(op.ReduceMax, b.where(inside, b.unsqueeze(x, -2), math.Inf(-1)), -1)
}
