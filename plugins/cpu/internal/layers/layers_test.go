package layers_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/cpu"
	"github.com/gohal/gohal/plugins/cpu/internal/layers"
	"github.com/gohal/gohal/sdk/compute"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// network builds a graph and the inputs for it.
type network struct {
	*graph.Builder
	*rand.Rand
	inputs []*tensor.Tensor
	values []*graph.Value
}

func newNetwork(seed int) *network {
	return &network{Builder: graph.NewBuilder(), Rand: rand.New(rand.NewPCG(3, uint64(seed)))}
}

func (n *network) pick(choices ...int) int { return choices[n.IntN(len(choices))] }

func (n *network) random(scale float64, shape ...int) *tensor.Tensor {
	t := tensor.New(tensor.TypeOf(tensor.Float32, shape...))
	for i := range t.Len() {
		t.SetFloat(i, scale*(2*n.Float64()-1))
	}
	return t
}

func (n *network) input(scale float64, shape ...int) *graph.Value {
	t := n.random(scale, shape...)
	n.inputs = append(n.inputs, t)
	return n.Input(fmt.Sprint("x", len(n.inputs)), t.Type())
}

// operand is mostly a constant.
func (n *network) operand(scale float64, shape ...int) *graph.Value {
	if n.IntN(4) == 0 {
		return n.input(scale, shape...)
	}
	return graph.Constant(n.random(scale, shape...))
}

func (n *network) with(kind *op.Kind, p op.Params, in ...*graph.Value) *graph.Value {
	return n.Apply(op.Op{Kind: kind, Params: p}, in...)
}

func (n *network) window(x *graph.Value) *graph.Value {
	axes, in := x.Rank()-2, x.Shape()[1]
	size := n.pick(1, 2, 3, 3)
	p := op.Params{
		Window: slices.Repeat([]int{size}, axes), Strides: slices.Repeat([]int{n.pick(1, 1, 1, 2)}, axes),
		Pads: slices.Repeat([]int{size / 2}, 2*axes),
	}
	kind := []*op.Kind{op.Conv, op.Conv, op.Conv, op.Conv, op.ConvTranspose, op.MaxPool, op.AvgPool}[n.IntN(7)]
	if kind == op.MaxPool || kind == op.AvgPool {
		p.Ceil, p.CountPads = n.IntN(2) == 0, kind == op.AvgPool && n.IntN(2) == 0
		return n.with(kind, p, x)
	}
	out, groups := n.pick(in, in, 1, 3, 12, 17), 1
	if out == in {
		groups = n.pick(1, in)
	}
	shape := []int{out, in / groups}
	if p.Groups = groups; kind == op.ConvTranspose {
		shape, p.Pads = []int{in, out / groups}, nil
	}
	weights := n.operand(1/math.Sqrt(float64(in/groups*size)), append(shape, p.Window...)...)
	return n.with(kind, p, []*graph.Value{x, weights, n.operand(1, out)}[:n.pick(2, 3)]...)
}

func (n *network) product(x *graph.Value) *graph.Value {
	depth, cols := x.Shape()[x.Rank()-1], n.pick(1, 5, 20)
	shape := []int{depth, cols}
	if n.IntN(3) == 0 {
		shape = append(slices.Clone(x.Shape()[n.IntN(x.Rank()-1):x.Rank()-2]), shape...)
	}
	return n.Do(op.MatMul, x, n.operand(1/math.Sqrt(float64(depth)), shape...))
}

// partner returns something that broadcasts against x.
func (n *network) partner(x *graph.Value) *graph.Value {
	shape := slices.Clone(x.Shape())
	switch n.IntN(5) {
	case 0:
		return n.operand(1)
	case 1:
		return n.operand(1, shape[len(shape)-1])
	case 2:
		return n.operand(1, append([]int{shape[1]}, slices.Repeat([]int{1}, len(shape)-2)...)...)
	case 3:
		shape[n.IntN(len(shape))] = 1
		return n.operand(1, shape...)
	}
	alike := slices.DeleteFunc(slices.Clone(n.values), func(v *graph.Value) bool { return !v.Shape().Equal(shape) })
	alike = append(alike, n.input(1, shape...))
	return alike[n.IntN(len(alike))]
}

func (n *network) elementwise(x *graph.Value) *graph.Value {
	switch n.IntN(9) {
	case 0, 1, 2:
		return n.Do(op.Add, x, n.partner(x))
	case 3:
		pair := []*graph.Value{x, n.partner(x), x}[n.IntN(2):]
		return n.Do([]*op.Kind{op.Mul, op.Sub, op.Max}[n.IntN(3)], pair[:2]...)
	case 4:
		return n.with([]*op.Kind{op.Clip, op.HardSigmoid}[n.IntN(2)], op.Params{Alpha: 0.2, Beta: 0.5}, x)
	case 5:
		return n.with(op.LeakyRelu, op.Params{Alpha: 0.1}, x)
	}
	return n.Do([]*op.Kind{op.Relu, op.HardSwish, op.Sigmoid, op.Silu}[n.IntN(4)], x)
}

func (n *network) alongAxis(x *graph.Value) *graph.Value {
	axis := n.IntN(x.Rank())
	axes := []int{axis}
	switch n.IntN(8) {
	case 0:
		return n.with(op.Concat, op.Params{Axis: axis}, x, n.elementwise(x))
	case 1:
		return n.with(op.Softmax, op.Params{Axis: axis}, x)
	case 2:
		return n.with(op.ReduceMean, op.Params{Axes: axes, KeepDims: x.Rank() == 3 || n.IntN(2) == 0}, x)
	case 3:
		return n.with(op.Resize, op.Params{Axes: axes, Scales: []float64{1.5}, Mode: []op.Mode{0, op.ResizeLinear}[n.IntN(2)]}, x)
	case 4:
		return n.with(op.Pad, op.Params{Axes: axes, Pads: []int{1, 2}}, x)
	case 5:
		return n.with(op.Slice, op.Params{Axes: axes, Starts: []int{0}, Ends: []int{9}, Strides: []int{2}}, x)
	case 6:
		if x.Rank() < 5 {
			return n.with(op.Unsqueeze, op.Params{Axes: []int{axis + 1}}, x)
		}
	}
	return n.with(op.Transpose, op.Params{Axes: n.Perm(x.Rank())}, x)
}

// opened returns g with some sizes of its inputs left open.
func (n *network) opened(g *graph.Graph) *graph.Graph {
	b, args := graph.NewBuilder(), []*graph.Value{}
	for _, v := range g.Inputs {
		shape := slices.Clone(v.Shape())
		for axis := range shape {
			shape[axis] = n.pick(shape[axis], tensor.Dynamic)
		}
		args = append(args, b.Input(v.Name, tensor.TypeOf(tensor.Float32, shape...)))
	}
	for i, v := range b.Inline(g, args...) {
		b.Output(g.Outputs[i].Name, v)
	}
	return must(b.Graph())
}

func randomNetwork(seed int) (*graph.Graph, []*tensor.Tensor) {
	n := newNetwork(seed)
	x := n.input(1, []int{n.pick(1, 2), n.pick(1, 3, 10), n.pick(1, 6, 11), n.pick(1, 9), 3}[:n.pick(3, 4, 4, 4, 5)]...)
	steps := []func(*graph.Value) *graph.Value{
		n.window, n.window, n.window, n.product, n.elementwise, n.elementwise, n.elementwise, n.elementwise, n.alongAxis, n.alongAxis,
	}
	for i := 0; i < 9 && x.Shape().Len() < 4000; i++ {
		n.values = append(n.values, x)
		if x = steps[n.IntN(len(steps))](x); n.IntN(10) == 0 {
			n.Output(fmt.Sprint("y", i), x)
		}
	}
	n.Output("y", x)
	g := must(n.Graph())
	if seed%2 == 0 {
		g = n.opened(g)
	}
	return g, n.inputs
}

func describe(g *graph.Graph) string {
	var text strings.Builder
	for _, n := range g.Nodes {
		fmt.Fprintln(&text, n.Op.Kind, graph.Types(n.In), "->", graph.Types(n.Out))
	}
	return text.String()
}

// onEachPath gives test a function that checks the backend against the reference kernels.
func onEachPath(t *testing.T, test func(check func(*graph.Graph, []*tensor.Tensor))) {
	for i, path := range compute.Paths() {
		t.Run(path.String(), func(t *testing.T) {
			ctx, backend := t.Context(), cpu.Plugin().Backend()
			options := must(backend.Info().Resolve(hal.Options{"path": path.String(), hal.OptionThreads: fmt.Sprint(2 + i)}))
			device := must(backend.Open(ctx, 0, hal.DeviceConfig{Options: options}))
			defer device.Close(ctx)
			stream := must(device.NewStream(ctx, hal.StreamConfig{}))
			test(func(g *graph.Graph, inputs []*tensor.Tensor) {
				run := &hal.Run{Program: must(device.Compile(ctx, g))}
				for _, input := range inputs {
					run.Inputs = append(run.Inputs, hal.Argument{Host: input})
				}
				got, err := stream.Run(ctx, run)
				if err != nil {
					t.Fatalf("%v in\n%s", err, describe(g))
				}
				for i, want := range must(graph.Evaluate(ctx, g, inputs, nil)) {
					near := func(a, b float64) bool { return a == b || math.Abs(a-b) <= 3e-5*(1+math.Abs(b)) }
					if !got[i].Type.Equal(want.Type()) || !slices.EqualFunc(got[i].Host.Floats(), want.Floats(), near) {
						t.Fatalf("output %d is %.200s, want %.200s, in\n%s", i, fmt.Sprint(got[i].Host.Floats()), fmt.Sprint(want.Floats()), describe(g))
					}
				}
			})
		})
	}
}

func TestRandomNetworksMatchTheReference(t *testing.T) {
	onEachPath(t, func(check func(*graph.Graph, []*tensor.Tensor)) {
		for seed := range 400 {
			check(randomNetwork(seed))
		}
	})
}

func TestOpenSizesMayTurnOutToBroadcast(t *testing.T) {
	onEachPath(t, func(check func(*graph.Graph, []*tensor.Tensor)) {
		for _, rows := range [][2]int{{1, 4}, {4, 1}} {
			n, open := newNetwork(0), tensor.TypeOf(tensor.Float32, tensor.Dynamic, 3, 5)
			x, other := n.Input("x", open), n.Input("other", open)
			n.Output("y", n.Do(op.Relu, n.Do(op.Add, n.Do(op.MatMul, x, graph.Constant(n.random(1, 5, 5))), other)))
			check(must(n.Graph()), []*tensor.Tensor{n.random(1, rows[0], 3, 5), n.random(1, rows[1], 3, 5)})
		}
	})
}

func TestLayersWriteIntoAConcatenation(t *testing.T) {
	onEachPath(t, func(check func(*graph.Graph, []*tensor.Tensor)) {
		for axis := range 4 {
			n := newNetwork(axis)
			x, same := n.input(1, 2, 16, 9, 9), op.Params{Pads: []int{1, 1, 1, 1}}
			dense := n.Do(op.Silu, n.with(op.Conv, same, x, graph.Constant(n.random(0.1, 16, 16, 3, 3))))
			point := n.Do(op.Add, x, n.Do(op.Conv, x, graph.Constant(n.random(0.3, 16, 16, 1, 1))))
			same.Window = []int{3, 3}
			n.Output("y", n.with(op.Concat, op.Params{Axis: axis}, dense, point, n.with(op.MaxPool, same, x)))
			check(must(n.Graph()), n.inputs)
		}
	})
}

func TestATailFollowsADilatedWindow(t *testing.T) {
	onEachPath(t, func(check func(*graph.Graph, []*tensor.Tensor)) {
		for _, d := range []int{2, 9} {
			n := newNetwork(d)
			x, p := n.input(1, 1, 32, 16, 16), op.Params{Dilations: []int{d, d}, Pads: []int{d, d, d, d}}
			n.Output("y", n.Do(op.Mul, x, n.with(op.Conv, p, x, graph.Constant(n.random(0.1, 32, 32, 3, 3)))))
			check(must(n.Graph()), n.inputs)
		}
	})
}

func TestEmptyOperandsGiveTheBias(t *testing.T) {
	onEachPath(t, func(check func(*graph.Graph, []*tensor.Tensor)) {
		n := newNetwork(0)
		n.Output("conv", n.Do(op.Conv, n.input(1, 1, 0, 4), n.input(1, 3, 0, 2), n.input(1, 3)))
		n.Output("product", n.Do(op.Add, n.Do(op.MatMul, n.input(1, 2, 3, 0), graph.Constant(n.random(1, 0, 4))), n.input(1, 4)))
		check(must(n.Graph()), n.inputs)
	})
}

func TestAResidualBlockIsThreeLayersInOneLayout(t *testing.T) {
	n := newNetwork(0)
	conv := func(x *graph.Value) *graph.Value {
		return n.with(op.Conv, op.Params{Pads: []int{1, 1, 1, 1}}, x, graph.Constant(n.random(1, 16, x.Shape()[1], 3, 3)))
	}
	x := n.Do(op.Relu, conv(n.input(1, 1, 3, 8, 8)))
	x = n.Do(op.Relu, n.Do(op.Add, conv(n.Do(op.HardSwish, conv(x))), x))
	n.Output("y", n.with(op.ReduceMean, op.Params{Axes: []int{2, 3}}, x))
	var kinds []string
	for _, node := range must(layers.Rewrite(nil, must(n.Graph()))).Nodes {
		kinds = append(kinds, node.Op.Kind.Name)
	}
	if want := []string{"cpu.PlanarConv", "cpu.Conv", "cpu.Conv", "ReduceMean"}; !slices.Equal(kinds, want) {
		t.Errorf("got %v, want %v", kinds, want)
	}
}

func TestSequencesOnLargeImagesMatchTheReference(t *testing.T) {
	onEachPath(t, func(check func(*graph.Graph, []*tensor.Tensor)) {
		for seed := range 4 {
			n := newNetwork(seed)
			conv := func(x *graph.Value, out, groups, size, stride int) *graph.Value {
				p := op.Params{Groups: groups, Strides: []int{stride, stride}, Pads: slices.Repeat([]int{size / 2}, 4)}
				return n.with(op.Conv, p, x, graph.Constant(n.random(0.3, out, x.Shape()[1]/groups, size, size)), n.operand(1, out))
			}
			x := n.Do(op.Silu, conv(n.input(1, 1+seed%2, 2, 101, 99), 10, 1, 1+2*(seed%2), 1))
			x = n.Do(op.Relu, conv(x, 10, 10, 3, 1+seed/2))
			x = n.Do(op.Add, conv(x, 3, 1, 1, 1), n.input(1, x.Shape().With(1, 3)...))
			n.Output("y", n.with(op.MaxPool, op.Params{Window: []int{2, 2}, Strides: []int{2, 2}, Ceil: true}, x))
			g := must(n.Graph())
			if !strings.Contains(describe(must(layers.Rewrite(nil, g))), "cpu.Sequence") {
				t.Error("no sequence was formed")
			}
			check(g, n.inputs)
		}
	})
}
