package conformance

import (
	"cmp"
	"math"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// network builds the few layers of a model that backends fuse, and give layouts of their own.
type network struct {
	*graph.Builder
	t *trial
}

// pattern is some layers on a float32 input, whose first axis is left open.
type pattern struct {
	shape  []int
	layers func(n network, x *graph.Value) values
}

func patternChecks() checks {
	all := checks{}
	for name, p := range map[string]pattern{
		"residual-block":    {ints{1, 24, 13, 15}, residualBlock},
		"inverted-residual": {ints{1, 12, 17, 18}, invertedResidual},
		"squeeze-excite":    {ints{1, 20, 6, 7}, squeezeExcite},
		"fire":              {ints{1, 3, 21, 23}, fire},
		"pyramid":           {ints{1, 10, 8, 12}, pyramid},
		"shared-middle":     {ints{1, 9, 5, 7}, sharedMiddle},
		"feed-forward":      {ints{1, 11, 40}, feedForward},
		"self-attention":    {ints{1, 13, 48}, selfAttention},
	} {
		all[name] = p.check
	}
	return all
}

// Limits on a pattern's error, in roundings of its largest result. A wrong fusion is off by
// about that result itself; precision is for the operators' own cases to judge.
const (
	patternRoundings     = 1024
	patternHalfRoundings = 16
)

func (p pattern) check(t *trial) {
	typ := tensor.TypeOf(hal.Float32, p.shape...)
	g := t.build(func(b *graph.Builder) values { return p.layers(network{b, t}, b.Input("x", openFirstAxis(typ))) })
	program, relative := t.compile(g), patternRoundings*formats[hal.Float32].unit
	if half := cmp.Or(t.info.Elementwise, t.info.Products); half != 0 {
		relative = patternHalfRoundings * formats[half].unit
	}
	for _, batch := range []int{1, 2, 1} {
		typ.Shape = typ.Shape.With(0, batch)
		x := filled(ordinary, t.rng, typ)
		var want []expectation
		for _, value := range t.evaluate(g, []*hal.Tensor{x}) {
			e, largest := exactly(value), 0.0
			for _, v := range value.Floats() {
				largest = max(largest, math.Abs(v))
			}
			e.limit = func(int) float64 { return relative * largest }
			want = append(want, e)
		}
		t.meets(t.run(hostRun(program, x)), want)
	}
}

// weights are scaled so that a sum of so many terms keeps its operands' size.
func (n network) weights(terms int, shape ...int) *graph.Value {
	bound := math.Sqrt(3 / float64(terms))
	return graph.Constant(filled(between(-bound, bound), n.t.rng, tensor.TypeOf(hal.Float32, shape...)))
}

func (n network) with(k *op.Kind, p op.Params, in ...*graph.Value) *graph.Value {
	return n.Apply(op.Op{Kind: k, Params: p}, in...)
}

func (n network) conv(x *graph.Value, filters, window, stride, groups int) *graph.Value {
	from := x.Shape()[1] / groups
	return n.with(op.Conv, square(stride, window/2, groups), x,
		n.weights(from*window*window, filters, from, window, window), n.weights(9, filters))
}

func (n network) dense(x *graph.Value, width int) *graph.Value {
	from := x.Shape()[x.Rank()-1]
	return n.Do(op.Add, n.Do(op.MatMul, x, n.weights(from, from, width)), n.weights(9, width))
}

func residualBlock(n network, x *graph.Value) values {
	x = n.Do(op.Relu, n.conv(x, 32, 1, 1, 1))
	y := n.conv(n.Do(op.Relu, n.conv(x, 32, 3, 1, 1)), 32, 3, 1, 1)
	y = n.Do(op.Relu, n.Do(op.Add, y, x))
	return values{n.Do(op.Add, n.conv(y, 19, 1, 2, 1), n.conv(x, 19, 3, 2, 1))}
}

func invertedResidual(n network, x *graph.Value) values {
	block := func(x *graph.Value, stride int) *graph.Value {
		relu6 := op.Params{Beta: 6}
		x = n.with(op.Clip, relu6, n.conv(x, 36, 1, 1, 1))
		return n.conv(n.with(op.Clip, relu6, n.conv(x, 36, 3, stride, 36)), 12, 1, 1, 1)
	}
	return values{block(n.Do(op.Add, x, block(x, 1)), 2)}
}

func squeezeExcite(n network, x *graph.Value) values {
	x = n.Do(op.HardSwish, n.conv(x, 20, 5, 1, 20))
	gate := n.with(op.ReduceMean, op.Params{Axes: ints{2, 3}, KeepDims: true}, x)
	gate = n.conv(n.Do(op.Silu, n.conv(gate, 5, 1, 1, 1)), 20, 1, 1, 1)
	x = n.Do(op.Mul, x, n.with(op.HardSigmoid, op.Params{Alpha: 0.2, Beta: 0.5}, gate))
	return values{n.Do(op.Add, n.Do(op.Mul, n.conv(x, 7, 1, 1, 1), n.weights(1, 7, 1, 1)), n.weights(1))}
}

func fire(n network, x *graph.Value) values {
	x = n.Do(op.Relu, n.conv(x, 16, 3, 2, 1))
	x = n.with(op.MaxPool, op.Params{Window: ints{3, 3}, Strides: ints{2, 2}, Ceil: true}, x)
	for _, filters := range []int{16, 11} {
		x = n.with(op.Concat, op.Params{Axis: 1},
			n.Do(op.Relu, n.conv(x, filters, 1, 1, 1)), n.Do(op.Relu, n.conv(x, filters, 3, 1, 1)))
	}
	x = n.with(op.AvgPool, op.Params{Window: ints{2, 2}}, x)
	return values{n.dense(n.with(op.Reshape, op.Params{Shape: ints{-1, x.Shape()[1:].Len()}}, x), 10)}
}

func pyramid(n network, x *graph.Value) values {
	coarse := n.with(op.LeakyRelu, op.Params{Alpha: 0.1}, n.conv(x, 18, 3, 2, 1))
	up := n.with(op.Resize, op.Params{Axes: ints{2, 3}, Scales: []float64{2, 2}}, coarse)
	x = n.Do(op.Add, n.conv(x, 18, 1, 1, 1), up)
	mask := n.Do(op.Sigmoid, n.with(op.ConvTranspose, square(2, 0, 1), x, n.weights(18, 18, 3, 2, 2)))
	return values{n.conv(mask, 2, 3, 1, 1), n.with(op.Transpose, op.Params{Axes: ints{0, 2, 3, 1}}, x)}
}

// sharedMiddle has results that an epilogue must not swallow, since something else reads them.
func sharedMiddle(n network, x *graph.Value) values {
	y := n.conv(x, 9, 1, 1, 1)
	z := n.conv(n.Do(op.Relu, y), 9, 3, 1, 9)
	return values{y, n.Do(op.Add, z, z), n.Do(op.Sub, x, n.conv(z, 9, 1, 1, 1))}
}

func feedForward(n network, x *graph.Value) values {
	x = n.Do(op.Add, n.dense(n.Do(op.Gelu, n.dense(x, 70)), 40), x)
	return values{n.with(op.LayerNorm, op.Params{Epsilon: 1e-5}, x, n.weights(1, 40), n.weights(9, 40))}
}

func selfAttention(n network, x *graph.Value) values {
	swap := op.Params{Axes: ints{0, 2, 1, 3}}
	heads := func() *graph.Value {
		return n.with(op.Transpose, swap, n.with(op.Reshape, op.Params{Shape: ints{-1, 13, 3, 16}}, n.dense(x, 48)))
	}
	y := n.with(op.Attention, op.Params{Alpha: 0.25}, heads(), heads(), heads(), n.weights(1, 13))
	y = n.with(op.Reshape, op.Params{Shape: ints{-1, 13, 48}}, n.with(op.Transpose, swap, y))
	return values{n.Do(op.Add, n.dense(y, 48), x)}
}
