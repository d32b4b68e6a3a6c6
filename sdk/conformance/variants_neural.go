package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// drawn is how many variants of a product or a pool take their sizes from the seed.
const drawn = 12

func matMuls(_ *op.Kind, _ hal.DType, rng *rand.Rand) []variant {
	positive, specials := forFloats(between(0.5, 1)), sprinkled(40, nan, inf, -inf)
	nonzero := forFloats(oneOf(-1.5, -1, 0.5, 2))
	list := []variant{
		use("ragged", none, of(13, 37), of(37, 35)),
		use("one", none, of(1, 1), of(1, 1)),
		use("row", none, of(1, 67), of(67, 83)).is(everyLayout),
		use("column", none, of(35, 67), of(67, 1)).is(everyLayout),
		use("outer", none, of(19, 1), of(1, 21)),
		use("aligned", none, of(32, 64), of(64, 64)),
		use("batched", none, of(2, 3, 7, 9), of(2, 3, 9, 19)).is(everyLayout),
		use("shared-weights", none, of(3, 5, 17), of(17, 33)),
		use("broadcast", none, of(2, 1, 5, 9), of(3, 9, 7)),
		use("no-terms", none, of(3, 0), of(0, 5)),
		use("empty", none, of(0, 4), of(4, 5)),
		use("long-positive", none, of(3, 4099).with(positive), of(4099, 5).with(positive)),
		use("special", none, of(23, 19).with(specials), of(19, 21).with(nonzero)).is(extreme),
		use("large", none, of(131, 150), of(150, 141)).is(large | everyLayout),
		use("large-deep", none, of(25, 1100), of(1100, 70)).is(large | side),
		use("large-wide", none, of(7, 65), of(65, 2100)).is(large | side),
		use("large-tall", none, of(1030, 40), of(40, 33)).is(large | side),
		use("large-row", none, of(1, 520), of(520, 1001)).is(large),
		use("large-batched", none, of(12, 50, 32), of(12, 32, 50)).is(large | side),
	}
	for i := range drawn {
		m, k, n := 1+rng.IntN(30), 1+rng.IntN(70), 1+rng.IntN(100)
		list = append(list, use(fmt.Sprint("drawn-", i), none, of(m, k), of(k, n)).is(side))
	}
	return list
}

// square returns the parameters of a window that is the same along two axes.
func square(stride, pad, groups int) op.Params {
	return op.Params{Strides: ints{stride, stride}, Pads: ints{pad, pad, pad, pad}, Groups: groups}
}

// drawWindow returns a window over rank axes, and spatial sizes that it fits in.
func drawWindow(rng *rand.Rand, rank int) (p op.Params, sizes ints) {
	p.Pads = make(ints, 2*rank)
	for axis := range rank {
		window, dilation := 1+rng.IntN(4), 1+rng.IntN(4)/3
		p.Window, p.Dilations = append(p.Window, window), append(p.Dilations, dilation)
		p.Strides = append(p.Strides, 1+rng.IntN(5)/2)
		p.Pads[axis], p.Pads[rank+axis] = rng.IntN(window), rng.IntN(window)
		sizes = append(sizes, 2*window*dilation+rng.IntN(24/rank/rank))
	}
	return p, sizes
}

func convs(_ *op.Kind, _ hal.DType, rng *rand.Rand) []variant {
	conv := func(name string, p op.Params, x ints, filters int, window ...int) variant {
		weights := append(ints{filters, x[1] / max(p.Groups, 1)}, window...)
		return use(name, p, []operand{of(x...), of(weights...), of(filters)}[:2+len(name)%2]...)
	}
	positive := forFloats(between(0.5, 1))
	list := []variant{
		conv("3x3", square(1, 1, 1), ints{2, 5, 7, 9}, 7, 3, 3),
		conv("pointwise", none, ints{2, 19, 5, 7}, 21, 1, 1).is(everyLayout),
		conv("pointwise-strided", square(2, 0, 1), ints{1, 17, 7, 9}, 18, 1, 1).is(side),
		conv("pointwise-padded", square(1, 1, 1), ints{1, 8, 3, 4}, 8, 1, 1).is(side),
		conv("stride-2", square(2, 1, 1), ints{1, 3, 15, 18}, 17, 3, 3),
		conv("stem-7x7", square(2, 3, 1), ints{1, 3, 20, 21}, 16, 7, 7).is(side),
		conv("5x5", square(1, 2, 1), ints{1, 1, 12, 12}, 8, 5, 5).is(side),
		conv("dilated", op.Params{Dilations: ints{2, 3}, Pads: ints{2, 0, 1, 3}}, ints{1, 4, 9, 11}, 5, 3, 2),
		conv("same-upper", op.Params{Padding: op.PadSameUpper, Strides: ints{2, 2}}, ints{1, 3, 8, 8}, 4, 3, 3).is(side),
		conv("same-lower", op.Params{Padding: op.PadSameLower}, ints{1, 3, 5, 6}, 4, 2, 2).is(side),
		conv("only-padding", square(1, 3, 1), ints{1, 2, 2, 2}, 3, 2, 2).is(side),
		conv("groups", square(1, 1, 3), ints{2, 6, 5, 7}, 9, 3, 3),
		conv("depthwise", square(1, 1, 19), ints{2, 19, 7, 18}, 19, 3, 3).is(everyLayout),
		conv("depthwise-stride-2", square(2, 1, 24), ints{1, 24, 13, 14}, 24, 3, 3).is(side),
		conv("depthwise-5x5", square(1, 2, 16), ints{1, 16, 6, 11}, 16, 5, 5).is(side),
		conv("depthwise-doubled", square(1, 1, 5), ints{1, 5, 6, 6}, 10, 3, 3).is(side),
		conv("1d", op.Params{Pads: ints{2, 2}}, ints{2, 6, 37}, 9, 5),
		conv("3d", op.Params{Strides: ints{1, 2, 1}, Pads: ints{1, 0, 1, 0, 1, 1}}, ints{1, 3, 4, 5, 6}, 4, 2, 3, 3),
		conv("empty", none, ints{0, 3, 5, 5}, 4, 3, 3),
		conv("no-channels", none, ints{1, 0, 4, 4}, 3, 3, 3).is(side),
		use("long-positive", none, of(1, 2051, 2, 3).with(positive), of(3, 2051, 1, 1).with(positive)),
		use("special", none, of(1, 9, 6, 7).with(sprinkled(40, nan, inf, -inf)),
			of(5, 9, 1, 1).with(forFloats(oneOf(-1.5, -1, 0.5, 2)))).is(extreme),
		conv("large-3x3", square(1, 1, 1), ints{1, 32, 19, 22}, 32, 3, 3).is(large),
		conv("large-3x3-deep", square(1, 1, 1), ints{1, 72, 14, 14}, 66, 3, 3).is(large | side),
		conv("large-3x3-unpadded", none, ints{2, 17, 30, 27}, 24, 3, 3).is(large | side),
		conv("large-stride-2", square(2, 1, 1), ints{1, 24, 29, 28}, 40, 3, 3).is(large | side),
		conv("large-pointwise", none, ints{1, 96, 15, 17}, 100, 1, 1).is(large),
		conv("large-depthwise", square(1, 1, 40), ints{1, 40, 57, 58}, 40, 3, 3).is(large),
		conv("large-1d", none, ints{1, 64, 131}, 72, 5).is(large | side),
		conv("large-5x1", none, ints{1, 64, 100, 1}, 64, 5, 1).is(large | side),
	}
	for i := range drawn {
		p, sizes := drawWindow(rng, []int{2, 2, 1, 2, 2, 3}[i%6])
		p.Groups = 1 + rng.IntN(5)/3
		x := append(ints{1 + rng.IntN(2), p.Groups * (1 + rng.IntN(9))}, sizes...)
		list = append(list, conv(fmt.Sprint("drawn-", i), p, x, p.Groups*(1+rng.IntN(18)), p.Window...).is(side))
	}
	return list
}

// integerProducts gives the variants of the plain product zero points. Their operands span the
// whole range, so pairs of products overflow 16 bits.
func integerProducts(k *op.Kind, dtype hal.DType, rng *rand.Rand) []variant {
	plain := matMuls
	if k == op.ConvInteger {
		plain = convs
	}
	var list []variant
	for i, v := range plain(k, dtype, rng) {
		if v.traits&large != 0 && v.traits&side != 0 {
			continue
		}
		weights := v.in[1].as([]hal.DType{hal.Int8, hal.Int8, hal.Uint8}[i%3])
		zero := of().as(weights.dtype)
		switch {
		case i%4 == 0:
			zero.fill = oneOf(0)
		case i%4 == 1 && k == op.ConvInteger:
			zero.shape = hal.Shape(slices.Repeat(ints{1}, len(weights.shape))).With(0, weights.shape[0])
		case i%4 == 1:
			zero.shape = weights.shape[len(weights.shape)-1:]
		}
		if v.in = []operand{v.in[0], weights, of(), zero}; v.traits&extreme != 0 {
			v.in[0].fill, v.in[1].fill = oneOf(-128, 255), oneOf(-128, 255)
		}
		list = append(list, v)
	}
	return list
}

func convTransposes(_ *op.Kind, _ hal.DType, rng *rand.Rand) []variant {
	list := []variant{
		use("double", square(2, 0, 1), of(2, 5, 4, 9), of(5, 7, 2, 2), of(7)),
		use("overlapping", square(2, 1, 1), of(1, 3, 5, 6), of(3, 4, 4, 4)),
		use("output-pads", op.Params{Strides: ints{3, 2}, OutputPads: ints{2, 1}}, of(1, 2, 3, 4), of(2, 3, 3, 3), of(3)),
		use("shape", op.Params{Strides: ints{2, 2}, Shape: ints{6, 10}}, of(1, 2, 3, 4), of(2, 3, 3, 3)).is(side),
		use("groups", square(1, 1, 2), of(1, 4, 5, 5), of(4, 3, 3, 3), of(6)),
		use("empty", none, of(0, 2, 3), of(2, 2, 2)),
		use("large", square(2, 0, 1), of(1, 24, 30, 31), of(24, 24, 2, 2), of(24)).is(large),
	}
	for i := range drawn / 2 {
		p, sizes := drawWindow(rng, 1+i%3)
		from, to := 1+rng.IntN(4), 1+rng.IntN(4)
		x, weights := append(ints{1, from}, sizes...), append(ints{from, to}, p.Window...)
		list = append(list, use(fmt.Sprint("drawn-", i), p, of(x...), of(weights...)).is(side))
	}
	return list
}

func pools(k *op.Kind, _ hal.DType, rng *rand.Rand) []variant {
	pool := func(name string, window, stride, pad int, x operand) variant {
		p := square(stride, pad, 0)
		p.Window = ints{window, window}
		return use(name, p, x)
	}
	overhang := pool("ceil", 3, 2, 1, of(1, 3, 8, 10))
	overhang.params.Ceil, overhang.params.CountPads = true, k == op.AvgPool
	list := []variant{
		pool("3x3", 3, 2, 1, of(2, 5, 9, 37)),
		pool("2x2", 2, 2, 0, of(1, 19, 8, 35)),
		pool("whole", 7, 1, 0, of(2, 9, 7, 7)).is(side),
		pool("negative", 3, 1, 1, of(1, 3, 4, 19).with(forFloats(between(-9, -1)))),
		pool("ties", 3, 1, 1, of(1, 2, 5, 19).with(whole(0, 3))).is(side),
		pool("only-padding", 2, 1, 2, of(1, 2, 2, 3)),
		pool("special", 2, 2, 0, of(1, 3, 6, 38).with(sprinkled(9, nan, inf, -inf))).is(extreme),
		pool("empty", 2, 1, 0, of(0, 2, 3, 3)),
		overhang,
		use("same", op.Params{Window: ints{2, 3}, Padding: op.PadSameUpper}, of(1, 2, 5, 6)).is(side),
		pool("large", 3, 2, 1, of(1, 40, 57, 58)).is(large),
	}
	for i := range drawn {
		p, sizes := drawWindow(rng, 1+i%3)
		p.Ceil, p.CountPads = rng.IntN(2) == 0, k == op.AvgPool && rng.IntN(2) == 0
		list = append(list, use(fmt.Sprint("drawn-", i), p, of(append(ints{1, 1 + rng.IntN(9)}, sizes...)...)).is(side))
	}
	return list
}

func softmaxes(*op.Kind, hal.DType, *rand.Rand) []variant {
	last := op.Params{Axis: -1}
	return []variant{
		use("last", last, of(3, 7, 37)),
		use("first", none, of(9, 35)).is(everyLayout),
		use("middle", op.Params{Axis: 1}, of(3, 11, 19)),
		use("pairs", last, of(67, 2)).is(side),
		use("one", last, of(5, 1)),
		use("empty", last, of(0, 3)),
		use("long", last, of(2, 4099)),
		use("spread", last, of(9, 37).with(between(-60, 60))).is(extreme),
		use("high", last, of(5, 37).with(between(990, 1010))).is(extreme),
		use("low", last, of(5, 37).with(between(-1010, -990))).is(extreme),
		use("masked", last, of(9, 37).with(sprinkled(4, -inf))).is(extreme),
		use("nan", last, of(9, 37).with(sprinkled(99, nan))).is(extreme),
		use("large", last, of(260, 517)).is(large),
		use("large-columns", none, of(260, 517)).is(large),
	}
}

func normalizations(_ *op.Kind, dtype hal.DType, _ *rand.Rand) []variant {
	p, offset := op.Params{Epsilon: 1e-5}, 1000.0
	if tensor.Halves.Has(dtype) {
		offset = 16
	}
	return []variant{
		use("ragged", p, of(3, 7, 37), of(37), of(37)),
		use("scale-only", p, of(5, 64), of(64)),
		use("plain", op.Params{Epsilon: 0.5}, of(19, 3)),
		use("one", p, of(4, 1), of(1), of(1)).is(side),
		use("constant", p, of(2, 32).with(oneOf(3))),
		use("empty", p, of(0, 5), of(5)),
		use("long", p, of(2, 4099)),
		use("offset", p, of(6, 67).with(between(offset-1, offset+1))).is(extreme | wideSteps),
		use("large-squares", p, of(6, 67).with(between(-900, 900))).is(extreme | wideSteps),
		use("nan", p, of(9, 37).with(sprinkled(99, nan)), of(37)).is(extreme),
		use("large", p, of(260, 517), of(517), of(517)).is(large),
	}
}

func attentions(*op.Kind, hal.DType, *rand.Rand) []variant {
	p := op.Params{Alpha: 0.2}
	// Whole blocks of keys are hidden from some queries, but none sees nothing.
	hiding := func(keys int, hidden func(query, key int) bool) filler {
		return eachFloat(func(i int, _ *rand.Rand) float64 {
			if hidden(i/keys, i%keys) {
				return -inf
			}
			return 0
		})
	}
	causal := hiding(19, func(query, key int) bool { return key > query })
	padded := hiding(300, func(query, key int) bool { return key < 140*query })
	return []variant{
		use("heads", p, of(2, 3, 7, 19), of(2, 3, 11, 19), of(2, 3, 11, 21)),
		use("mask", p, of(2, 3, 5, 16), of(2, 3, 9, 16), of(2, 3, 9, 16), of(2, 1, 1, 9)).is(everyLayout),
		use("causal", p, of(2, 19, 8), of(2, 19, 8), of(2, 19, 8), of(19, 19).with(causal)),
		use("left-padded", p, of(3, 8), of(300, 8), of(300, 8), of(3, 300).with(padded)),
		use("one-query", p, of(4, 1, 32), of(4, 37, 32), of(4, 37, 32)),
		use("one-key", p, of(5, 3), of(1, 3), of(1, 4)).is(side),
		use("shared-keys", p, of(2, 3, 5, 8), of(2, 1, 6, 8), of(2, 1, 6, 8)),
		use("sharp", op.Params{Alpha: 8}, of(9, 16), of(37, 16), of(37, 5)).is(extreme),
		use("empty", p, of(0, 4), of(3, 4), of(3, 4)),
		use("large", p, of(3, 70, 32), of(3, 133, 32), of(3, 133, 32), of(1, 133)).is(large),
	}
}
