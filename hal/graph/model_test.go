package graph_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

const dyn = tensor.Dynamic

// model is shorthand for building float32 graphs.
type model struct {
	*graph.Builder
	random *rand.Rand
}

func newModel() model { return model{graph.NewBuilder(), rand.New(rand.NewPCG(1, 2))} }

func (m model) in(shape ...int) *graph.Value {
	return m.Input("", tensor.TypeOf(tensor.Float32, shape...))
}

// sample returns floats between -2 and 2, or integers between -3 and 8.
func (m model) sample(dtype tensor.DType, shape ...int) *tensor.Tensor {
	t := tensor.New(tensor.TypeOf(dtype, shape...))
	for i := range t.Len() {
		if t.SetFloat(i, 4*m.random.Float64()-2); !tensor.Floats.Has(dtype) {
			t.SetInt(i, m.random.Int64N(12)-3)
		}
	}
	return t
}

func (m model) weights(shape ...int) *graph.Value {
	return graph.Constant(m.sample(tensor.Float32, shape...))
}

func (m model) op(kind *op.Kind, p op.Params, in ...*graph.Value) *graph.Value {
	return m.Apply(op.Op{Kind: kind, Params: p}, in...)
}

func (m model) with(kind *op.Kind, x *graph.Value, number float64) *graph.Value {
	return m.Do(kind, x, graph.Constant(tensor.ScalarOf(x.DType(), number)))
}

func (m model) cast(x *graph.Value, to tensor.DType) *graph.Value {
	return m.op(op.Cast, op.Params{To: to}, x)
}

func (m model) finish(t testing.TB, results ...*graph.Value) *graph.Graph {
	t.Helper()
	for _, v := range results {
		m.Output("", v)
	}
	g, err := m.Graph()
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func kinds(g *graph.Graph) string {
	var names []string
	for n := range g.AllNodes() {
		names = append(names, n.Op.Kind.Name)
	}
	return strings.Join(names, " ")
}

// checkPass checks which operators a pass leaves, and that it keeps the names and the results.
func checkPass(t *testing.T, build func(model) *graph.Value, want string,
	pass func(*graph.Graph) (*graph.Graph, error)) {
	t.Helper()
	m := newModel()
	m.Name("layer")
	before := m.finish(t, build(m))
	after, err := pass(before)
	if err != nil {
		t.Fatal(err)
	}
	if got := kinds(after); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for n := range after.AllNodes() {
		if n.Name != "layer" {
			t.Errorf("%v lost its name", n)
		}
	}
	for _, size := range []int{1, 5} {
		var inputs []*tensor.Tensor
		for _, v := range before.Inputs {
			shape := slices.Clone(v.Shape())
			for axis := range shape {
				if shape[axis] == dyn {
					shape[axis] = size
				}
			}
			inputs = append(inputs, m.sample(v.DType(), shape...))
		}
		checkSameResults(t, before, after, inputs)
	}
}

func checkSameResults(t *testing.T, before, after *graph.Graph, inputs []*tensor.Tensor) {
	t.Helper()
	want, err := graph.Evaluate(t.Context(), before, inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	got, err := graph.Evaluate(t.Context(), after, inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	for r := range want {
		if !got[r].Type().Equal(want[r].Type()) || !after.Outputs[r].Value.Type().Admits(got[r].Type()) {
			t.Fatalf("result %d is %v, declared %v, want %v", r, got[r], after.Outputs[r].Value.Type(), want[r])
		}
		for i, w := range want[r].Floats() {
			if g := got[r].Float(i); g != w && (g == g || w == w) && !(math.Abs(g-w) <= 2e-5*(1+min(math.Abs(w), 1e30))) {
				t.Fatalf("element %d of result %d is %v, want %v", i, r, g, w)
			}
		}
	}
}
