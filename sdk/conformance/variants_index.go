package conformance

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

type ints = []int

// eachMode yields named modes in a fixed order.
func eachMode(modes map[string]op.Mode, yield func(name string, mode op.Mode)) {
	for _, name := range slices.Sorted(maps.Keys(modes)) {
		yield(name, modes[name])
	}
}

func viewVariants(k *op.Kind, dtype hal.DType, _ *rand.Rand) []variant {
	switch k {
	case op.Reshape:
		return []variant{
			use("merge", op.Params{Shape: ints{-1, 5}}, of(3, 7, 5)),
			use("inherit", op.Params{Shape: ints{0, 2, -1}, Inherit: true}, of(3, 10)).is(side),
			use("scalar", none, of(1, 1)), use("empty", op.Params{Shape: ints{0, 6}}, of(2, 0)),
		}
	case op.Squeeze:
		return []variant{
			use("axes", op.Params{Axes: ints{-3}}, of(3, 1, 7, 1)), use("all", none, of(1, 5, 1, 2)).is(side),
			use("scalar", none, of(1)), use("empty", none, of(0, 1)),
		}
	case op.Unsqueeze:
		first := op.Params{Axes: ints{0}}
		return []variant{
			use("axes", op.Params{Axes: ints{-1, 1}}, of(3, 7)), use("scalar", first, of()), use("empty", first, of(0)),
		}
	case op.Transpose:
		return []variant{
			use("matrix", none, of(37, 19)), use("heads", op.Params{Axes: ints{0, 2, 1, 3}}, of(2, 5, 3, 9)),
			use("channels-last", op.Params{Axes: ints{0, 2, 3, 1}}, of(2, 19, 5, 7)),
			use("six-axes", op.Params{Axes: ints{0, 3, 4, 1, 5, 2}}, of(2, 2, 3, 2, 3, 5)).is(side),
			use("scalar", none, of()), use("empty", none, of(3, 0)), use("large", none, of(389, 517)).is(large),
		}
	case op.Slice:
		return []variant{
			use("inner", op.Params{Starts: ints{1, -20}, Ends: ints{-1, 99}, Axes: ints{1, 2}}, of(3, 7, 37)),
			use("steps", op.Params{Starts: ints{0, 1}, Ends: ints{9, 35}, Strides: ints{2, 3}}, of(9, 35)),
			use("backwards", op.Params{Starts: ints{-1, 30}, Ends: ints{math.MinInt, 2}, Strides: ints{-1, -4}}, of(5, 35)),
			use("empty", op.Params{Starts: ints{3}, Ends: ints{1}}, of(5, 2)),
		}
	case op.Expand:
		return []variant{
			use("middle", op.Params{Shape: ints{2, 1, 7, 1}}, of(3, 1, 19)), use("column", op.Params{Shape: ints{35}}, of(5, 1)),
			use("scalar", op.Params{Shape: ints{3, 5}}, of()), use("empty", op.Params{Shape: ints{0, 1}}, of(4)),
		}
	}
	var list []variant
	for to := range tensor.Numbers.Each() {
		if to.Size() == dtype.Size() && to != dtype {
			list = append(list, use("to-"+to.String(), op.Params{To: to}, of(3, 37)))
		}
	}
	return list
}

func concats(*op.Kind, hal.DType, *rand.Rand) []variant {
	return []variant{
		use("middle", op.Params{Axis: 1}, of(3, 2, 19), of(3, 5, 19), of(3, 1, 19)),
		use("first", none, of(2, 35), of(3, 35)),
		use("last", op.Params{Axis: -1}, of(5, 1), of(5, 34)).is(everyLayout),
		use("single", none, of(7)).is(side),
		use("empty-part", op.Params{Axis: 1}, of(2, 0), of(2, 3), of(2, 0)),
		use("empty", none, of(2, 0), of(1, 0)),
		use("many", op.Params{Axis: 1}, slices.Repeat([]operand{of(2, 3)}, 40)...).is(side),
		use("large", op.Params{Axis: 1}, of(2, 33, 1025), of(2, 31, 1025)).is(large),
	}
}

func pads(*op.Kind, hal.DType, *rand.Rand) []variant {
	list := []variant{
		use("zeros", op.Params{Pads: ints{0, 1, 2, 0, 2, 3}}, of(3, 4, 19)),
		use("value", op.Params{Axes: ints{-1, 0}, Pads: ints{1, 0, 17, 2}}, of(3, 5), of()).is(everyLayout),
		use("cut", op.Params{Pads: ints{-1, 2, 1, -3}}, of(4, 9), of()),
		use("from-empty", op.Params{Pads: ints{1, 1, 1, 0}}, of(0, 3), of()),
		use("to-empty", op.Params{Pads: ints{-2, -1}}, of(3)).is(side),
		use("scalar", none, of()).is(side),
		use("large", op.Params{Axes: ints{2, 3}, Pads: ints{1, 1, 1, 1}}, of(1, 17, 90, 91)).is(large),
	}
	modes := map[string]op.Mode{"reflect": op.PadReflect, "edge": op.PadEdge, "wrap": op.PadWrap}
	eachMode(modes, func(name string, mode op.Mode) {
		list = append(list, use(name, op.Params{Mode: mode, Pads: ints{0, 2, 3, 0, 1, 4}}, of(2, 4, 19)),
			use(name+"-far", op.Params{Mode: mode, Pads: ints{2, 8, 3, 7}}, of(1, 3)).is(side),
			use(name+"-cut", op.Params{Mode: mode, Pads: ints{-2, 5}}, of(6)).is(side))
	})
	return list
}

// indices count from both ends of an axis of the given size.
func indices(size int, shape ...int) operand {
	return of(shape...).as(hal.Int64).with(whole(-size, size))
}

func gathers(*op.Kind, hal.DType, *rand.Rand) []variant {
	return []variant{
		use("rows", none, of(11, 37), indices(11, 2, 5)),
		use("middle", op.Params{Axis: 1}, of(3, 7, 5), indices(7, 9).as(hal.Int32)).is(everyLayout),
		use("last", op.Params{Axis: -1}, of(4, 19), indices(19, 35)),
		use("scalar", none, of(6), indices(6)),
		use("empty", none, of(6, 2), indices(6, 0)),
		use("large", none, of(301, 385), indices(301, 2, 200)).is(large),
	}
}

func elementIndexings(k *op.Kind, dtype hal.DType, _ *rand.Rand) []variant {
	// Updates are such that sums and products stay exact in every type, however often it rounds.
	call := func(name string, p op.Params, x, at operand) variant {
		if k == op.GatherElements {
			return use(name, p, x, at)
		}
		return use(name, p, x.with(forFloats(whole(-9, 9))), at, of(at.shape...).with(forFloats(oneOf(-1, 0.5, 1, 2))))
	}
	list := []variant{
		call("middle", op.Params{Axis: 1}, of(3, 7, 19), indices(7, 3, 9, 19)),
		call("smaller", none, of(5, 9), indices(5, 2, 4).as(hal.Int32)),
		call("last", op.Params{Axis: -1}, of(4, 35), indices(35, 4, 11)).is(side),
		call("empty", none, of(3, 2), indices(3, 0, 2)),
		call("large", op.Params{Axis: 1}, of(260, 513), indices(513, 260, 400)).is(large),
	}
	if k == op.ScatterElements && dtype != hal.Bool {
		modes := map[string]op.Mode{"add": op.ScatterAdd, "mul": op.ScatterMul, "max": op.ScatterMax, "min": op.ScatterMin}
		eachMode(modes, func(name string, mode op.Mode) {
			list = append(list, call(name, op.Params{Mode: mode}, of(3, 19), indices(3, 7, 19)))
		})
	}
	return list
}

// termsOf returns data for an operator that sums or multiplies many elements.
func termsOf(k *op.Kind, sums filler) filler {
	if k == op.ReduceProd || k == op.CumProd {
		return forFloats(eachFloat(func(_ int, rng *rand.Rand) float64 {
			return math.Copysign(math.Exp((rng.Float64()-0.5)/16), rng.Float64()-0.1)
		}))
	}
	return forFloats(sums)
}

func reductions(k *op.Kind, _ hal.DType, _ *rand.Rand) []variant {
	over := func(name string, axes ints, shape ...int) variant {
		return use(name, op.Params{Axes: axes, KeepDims: len(name)%2 == 0}, of(shape...).with(termsOf(k, ordinary)))
	}
	rows := op.Params{Axes: ints{1}}
	return []variant{
		over("last", ints{-1}, 3, 7, 37),
		over("first", ints{0}, 9, 35).is(everyLayout),
		over("middle", ints{1}, 3, 11, 19).is(side),
		over("apart", ints{2, 0}, 3, 4, 5, 7),
		over("spatial", ints{2, 3}, 2, 19, 7, 7).is(side),
		over("all", nil, 5, 27),
		over("one", ints{1}, 35, 1).is(side),
		over("scalar", nil),
		over("of-nothing", ints{1}, 3, 0),
		over("empty", ints{1}, 0, 3).is(side),
		use("long-positive", rows, of(3, 4099).with(termsOf(k, between(0.5, 1)))),
		use("negative", rows, of(4, 37).with(termsOf(k, between(-9, -1)))).is(side),
		use("special", rows, of(24, 37).with(sprinkled(37, nan, inf, -inf))).is(extreme),
		use("special-columns", op.Params{Axes: ints{0}}, of(5, 37).with(sprinkled(9, nan, inf, -inf))).is(extreme | side),
		over("large-rows", ints{1}, 300, 517).is(large),
		over("large-columns", ints{0}, 300, 517).is(large),
		over("large-whole", nil, 150001).is(large),
	}
}

// scans serves the operators that walk along one axis.
func scans(k *op.Kind, _ hal.DType, _ *rand.Rand) []variant {
	along := func(name string, axis int, reverse bool, x operand) variant {
		p := op.Params{Axis: axis, Reverse: reverse}
		switch odd := len(name)%2 == 1; k {
		case op.TopK:
			p.Count = min(x.shape[axis], []int{5, 20}[len(name)%2])
		case op.CumSum, op.CumProd:
			p.Exclusive = odd
		default:
			p.KeepDims = odd
		}
		if x.fill == nil {
			x.fill = termsOf(k, ordinary)
		}
		return use(name, p, x)
	}
	ties, specials := of(7, 37).with(whole(0, 3)), of(12, 37).with(sprinkled(20, nan, inf, nan, -inf))
	if k == op.CumProd {
		ties = of(7, 9).with(whole(1, 3))
	}
	list := []variant{
		along("last", 2, false, of(3, 7, 37)),
		along("first", 0, false, of(9, 35)).is(everyLayout),
		along("middle", 1, true, of(3, 11, 19)),
		along("ties", 1, false, ties), along("ties-reversed", 1, true, ties),
		along("one", 1, false, of(5, 1)).is(side),
		along("empty", 1, false, of(0, 3)),
		along("long", 0, false, of(4099).with(termsOf(k, between(0.5, 1)))),
		along("special", 1, false, specials).is(extreme), along("special-reversed", 1, true, specials).is(extreme),
		along("large", 1, false, of(260, 517)).is(large),
	}
	if k == op.TopK {
		list = append(list, use("none", none, of(5, 2)).is(side), use("sort", op.Params{Count: 301}, of(301)).is(side))
	}
	return list
}

func suppressions(*op.Kind, hal.DType, *rand.Rand) []variant {
	// No ratio of these whole areas lies within a rounding of the overlap.
	call := func(name string, batch, classes, boxes, count int, scores filler) variant {
		return use(name, op.Params{Count: count}, of(batch, boxes, 4).with(whole(0, 9)),
			of(batch, classes, boxes).with(scores), of().with(oneOf(0.3671875)), of().with(oneOf(0.25)))
	}
	return []variant{
		call("ragged", 2, 3, 37, 9, between(0, 1)),
		call("ties", 1, 2, 30, 99, oneOf(0.25, 0.5, 0.75)),
		call("none-above", 1, 1, 5, 3, oneOf(0)),
		call("empty", 1, 2, 0, 3, ordinary),
		call("large", 1, 4, 2000, 200, between(0, 1)).is(large),
	}
}

func resizes(_ *op.Kind, dtype hal.DType, _ *rand.Rand) []variant {
	image := ints{2, 3}
	list := []variant{
		use("double", op.Params{Axes: image, Scales: []float64{2, 2}, Coordinates: op.Asymmetric, Rounding: op.RoundDown},
			of(2, 3, 5, 19)),
		use("sizes", op.Params{Shape: ints{4, 3, 23}}, of(2, 7, 9)),
		use("empty", op.Params{Axes: image, Shape: ints{4, 4}}, of(0, 2, 3, 3)).is(side),
		use("large", op.Params{Axes: image, Scales: []float64{2, 2}}, of(1, 24, 40, 41)).is(large),
	}
	eachMode(map[string]op.Mode{"half-up": op.RoundHalfUp, "down": op.RoundDown, "up": op.RoundUp},
		func(name string, mode op.Mode) {
			list = append(list, use("round-"+name, op.Params{Shape: ints{3, 20}, Rounding: mode}, of(6, 8)).is(side))
		})
	if !tensor.Floats.Has(dtype) {
		return list
	}
	coordinates := map[string]op.Mode{
		"half-pixel": 0, "asymmetric": op.Asymmetric, "corners": op.AlignCorners,
		"or-zero": op.HalfPixelOrZero, "symmetric": op.HalfPixelSymmetric,
	}
	eachMode(coordinates, func(name string, mode op.Mode) {
		p := op.Params{Axes: image, Scales: []float64{0.25, 2.3}, Coordinates: mode}
		list = append(list, use("nearest-"+name, p, of(1, 2, 5, 9)).is(side))
		p.Mode, p.Scales = op.ResizeLinear, []float64{0.7, 2.3}
		list = append(list, use("linear-"+name, p, of(1, 3, 7, 9)))
	})
	return append(list,
		use("trilinear", op.Params{Mode: op.ResizeLinear, Shape: ints{5, 2, 9}}, of(3, 4, 5)).is(side|everyLayout),
		use("large-linear", op.Params{Mode: op.ResizeLinear, Axes: image, Shape: ints{80, 82}}, of(1, 19, 40, 41)).is(large))
}
