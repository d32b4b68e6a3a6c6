package sdk_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/internal/testgraph"
)

const dynamic = tensor.Dynamic

func floats(shape ...int) tensor.Type { return tensor.TypeOf(tensor.Float32, shape...) }

func counting(shape ...int) *tensor.Tensor {
	t := tensor.New(floats(shape...))
	for i := range t.Len() {
		t.SetFloat(i, float64(i+1))
	}
	return t
}

func scalar[T tensor.Element](v T) *graph.Value { return graph.Constant(tensor.Scalar(v)) }

func with(kind *op.Kind, p op.Params) op.Op { return op.Op{Kind: kind, Params: p} }

// agree runs a program three times, to meet it unbound, cached and recorded.
func (f *fixture) agree(g *graph.Graph, id hal.ProgramID, inputs ...*tensor.Tensor) {
	f.Helper()
	want, err := graph.Evaluate(f.Context(), g, inputs, nil)
	f.must(err)
	near := func(a, b float64) bool { return a == b || a != a && b != b || math.Abs(a-b) <= 1e-3*(1+math.Abs(b)) }
	for range 3 {
		got, err := f.run(id, inputs...)
		f.must(err)
		for i, result := range got {
			if !result.Type.Equal(want[i].Type()) || !slices.EqualFunc(result.Host.Floats(), want[i].Floats(), near) {
				f.Fatalf("output %d is %v %v, want %v %v", i, result.Type, result.Host.Floats(), want[i], want[i].Floats())
			}
		}
	}
}

func TestShapeArithmeticAndViews(t *testing.T) {
	onEachDevice(t, func(f *fixture) {
		b := graph.NewBuilder()
		x := b.Input("x", floats(dynamic, 3))
		rows := b.Apply(op.Op{Kind: op.Gather}, b.Do(op.ShapeOf, x), graph.Constant(tensor.Of([]int64{0})))
		shape := b.Apply(op.Op{Kind: op.Concat}, graph.Constant(tensor.Of([]int64{3})), rows)
		y := b.Add(graph.Node{Op: op.Op{Kind: op.Reshape}, In: []*graph.Value{b.Do(op.Sigmoid, x)},
			Late: []graph.Late{{Param: op.ParamShape, Value: shape}}})[0]
		flipped := b.Apply(with(op.Slice, op.Params{Starts: []int{-1}, Ends: []int{-99}, Strides: []int{-1}}), y)
		joined := b.Apply(with(op.Concat, op.Params{Axis: 1}), b.Do(op.Neg, flipped), b.Do(op.Transpose, x), y, y)
		b.Output("joined", joined)
		b.Output("again", joined)
		b.Output("input", x)
		b.Output("shape", shape)
		b.Output("scaled", b.Do(op.Mul, x, b.Apply(with(op.Cast, op.Params{To: tensor.Float32}), rows)))
		b.Output("constant", scalar[int8](7))
		g, id := f.compile(b)
		for _, rows := range []int{2, 0, 5, 2} {
			f.agree(g, id, counting(rows, 3))
		}
	})
}

func TestBranchesAndShapesFollowData(t *testing.T) {
	onEachDevice(t, func(f *fixture) {
		b := graph.NewBuilder()
		x, n := b.Input("x", floats(6)), b.Input("n", tensor.TypeOf(tensor.Int64, 1))
		doubled := b.Do(op.Add, x, x)
		picked := b.If(b.Do(op.Less, n, scalar[int64](4)), func(b *graph.Builder) []*graph.Value {
			return b.Add(graph.Node{Op: with(op.Slice, op.Params{Starts: []int{0}}), In: []*graph.Value{b.Do(op.Neg, doubled)},
				Late: []graph.Late{{Param: op.ParamEnds, Value: b.Do(op.Add, n, scalar[int64](1))}}})
		}, func(*graph.Builder) []*graph.Value { return []*graph.Value{x} })[0]
		b.Output("y", b.Apply(op.Op{Kind: op.Concat}, b.Do(op.Sqrt, b.Do(op.Abs, picked)), doubled))
		g, id := f.compile(b)
		for _, n := range []int64{1, 5, 3, 1} {
			f.agree(g, id, counting(6), tensor.Of([]int64{n}))
		}
	})
}

func TestLoopCarriesGrowsAndCollects(t *testing.T) {
	onEachDevice(t, func(f *fixture) {
		b := graph.NewBuilder()
		x, limit := b.Input("x", floats(dynamic)), b.Input("limit", tensor.TypeOf(tensor.Int64))
		results := b.Loop(limit, scalar(true), []*graph.Value{x, x},
			func(b *graph.Builder, i *graph.Value, carried []*graph.Value) []*graph.Value {
				sum := b.Do(op.Add, carried[0], x)
				return []*graph.Value{
					b.Do(op.Less, i, scalar[int64](4)), sum, b.Apply(op.Op{Kind: op.Concat}, carried[1], sum), b.Do(op.Neg, sum),
				}
			})
		for _, v := range results {
			b.Output("", b.Do(op.Add, v, v))
		}
		g, id := f.compile(b)
		for _, limit := range []int64{0, 1, 3, 100} {
			f.agree(g, id, counting(2), tensor.Scalar(limit))
		}
		// Large enough that the collected values outgrow their first block.
		f.agree(g, id, counting(60_000), tensor.Scalar[int64](5))
	})
}

func TestSixteenBitsRunOnFloat32Kernels(t *testing.T) {
	f := open(t, unifiedDevice(), nil)
	b := graph.NewBuilder()
	x := b.Input("x", tensor.TypeOf(tensor.Float16, 2))
	b.Output("y", b.Do(op.Sub, b.Do(op.Mul, x, x), x))
	g, id := f.compile(b)
	f.agree(g, id, tensor.Of([]tensor.F16{tensor.ToF16(3), tensor.ToF16(-0.5)}))
}

func TestDataErrorFailsOnlyItsRun(t *testing.T) {
	onEachDevice(t, func(f *fixture) {
		b := graph.NewBuilder()
		b.Output("y", b.Do(op.Gather, graph.Constant(counting(3)), b.Input("i", tensor.TypeOf(tensor.Int64))))
		g, id := f.compile(b)
		if _, err := f.run(id, tensor.Scalar[int64](3)); !errors.Is(err, hal.ErrInvalidArgument) {
			f.Errorf("a bad index gave %v", err)
		}
		f.must(f.stream.Sync(f.Context()))
		f.agree(g, id, tensor.Scalar[int64](2))
	})
}

func TestReplayReadsInputsBeforeOverwritingThem(t *testing.T) {
	onEachDevice(t, func(f *fixture) {
		b := graph.NewBuilder()
		x, y := b.Input("x", floats(2, 2)), b.Input("y", floats(2, 2))
		b.Output("x", b.Do(op.Add, y, b.Do(op.Transpose, x)))
		b.Output("y", x)
		_, id := f.compile(b)
		views := []hal.View{f.upload(counting(2, 2)), f.upload(tensor.Of([]float32{10, 20, 30, 40}, 2, 2))}
		f.must(f.stream.Replay(id, views, views))
		if got := slices.Concat(f.download(views[0]), f.download(views[1])); !slices.Equal(got, []float64{11, 23, 32, 44, 1, 2, 3, 4}) {
			f.Errorf("got %v", got)
		}
	})
}

func TestRepeatedRunIsReplayed(t *testing.T) {
	driver := &lateDriver{}
	f := open(t, discreteDevice(driver), nil)
	b := graph.NewBuilder()
	b.Output("y", b.Do(op.Sigmoid, b.Input("x", floats(4))))
	g, id := f.compile(b)
	f.agree(g, id, counting(4))
	f.agree(g, id, tensor.Of([]float32{-1, 0, 1, 2}))
	if got := driver.replays.Load(); got != 5 {
		t.Errorf("%d of 6 runs were replays, want all but the first", got)
	}
}

func TestCompileListsEveryUnsupportedNode(t *testing.T) {
	f := open(t, reluDevice(nil), nil)
	b := graph.NewBuilder()
	b.Output("y", b.Do(op.Sin, b.Do(op.Relu, b.Do(op.Sigmoid, b.Input("x", floats(4))))))
	g, _ := b.Graph()
	_, err := f.handle.Compile(t.Context(), g)
	if !errors.Is(err, hal.ErrUnsupported) || !strings.Contains(err.Error(), "Sin") || !strings.Contains(err.Error(), "Sigmoid") {
		t.Errorf("got %v", err)
	}
}

func TestRandomGraphsAgreeWithTheInterpreter(t *testing.T) {
	onEachDevice(t, func(f *fixture) {
		for seed := range uint64(25) {
			c := testgraph.New(seed, testgraph.Options{})
			id, err := f.handle.Compile(f.Context(), c.Graph)
			f.must(err)
			for variant := range uint64(2) {
				f.agree(c.Graph, id, c.Inputs(variant)...)
			}
			f.must(f.handle.Release(f.Context(), id))
		}
	})
}
