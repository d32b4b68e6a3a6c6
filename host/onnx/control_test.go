package onnx_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host/onnx/internal/onnxtest"
	"github.com/gohal/gohal/host/onnx/internal/pb"
)

// program is a model with a run of it.
type program struct {
	name            string
	model           *pb.Model
	inputs, results []string
}

var body = onnxtest.Graph

func programs() []program {
	branches := func() *pb.Model {
		return onnxtest.Model(16, `input c bool[]; input x float32[n,1]
			z = If c then_branch=#0 else_branch=#1; y = Neg z; output y`,
			body(`const axes int64[1] 1; y = Squeeze x axes; output y`), body(`y = Add x x; output y`))
	}
	sum := body(`input s; input e; t = Add s e; u = Identity t; output t u`)
	return []program{
		{"If, then", branches(), []string{"bool[] 1", "float32[2,1] 1 2"}, []string{"float32[2] -1 -2"}},
		{"If, else", branches(), []string{"bool[] 0", "float32[1,1] 3"}, []string{"float32[1,1] -6"}},
		{
			"Loop grows a value until its condition fails",
			onnxtest.Model(16, `input x int64[1]; const yes bool[] 1; const two int64[] 2
				y, z = Loop _ yes x body=#0; output y z`,
				body(`input i; input c; input v; d = Less i two; w = Concat v x axis=0; output d w i`)),
			[]string{"int64[1] 5"}, []string{"int64[4] 5 5 5 5", "int64[3] 0 1 2"},
		},
		{
			"Loop of no iterations",
			onnxtest.Model(16, `input n int64[]; input x float32[2]; y, z = Loop n _ x body=#0; output y z`,
				body(`input i; input c; input v; w = Neg v; output c w v`)),
			[]string{"int64[] 0", "float32[2] 1 2"}, []string{"float32[2] 1 2", "float32[0,2]"},
		},
		{
			"Loop counts in the shape that its body declares",
			onnxtest.Model(16, `const n int64[] 2; y = Loop n body=#0; output y`,
				body(`input i int64[1]; input c; output c i`)),
			nil, []string{"int64[2,1] 0 1"},
		},
		{
			"Scan follows axes and directions",
			onnxtest.Model(16, `input x float32[2,n]; const s float32[2] 0 100
				y, z = Scan s x body=#0 num_scan_inputs=1 scan_input_axes=[-1] scan_input_directions=[1] `+
				`scan_output_axes=[1] scan_output_directions=[1]; output y z`, sum),
			[]string{"float32[2,3] 1 2 3 4 5 6"}, []string{"float32[2] 6 115", "float32[2,3] 6 5 3 115 111 106"},
		},
		{
			"Scan of opset 8 has a batch",
			onnxtest.Model(8, `input x float32[2,2]; const s float32[2] 0 10
				y, z = Scan _ s x body=#0 num_scan_inputs=1; output y z`, sum),
			[]string{"float32[2,2] 1 2 3 4"}, []string{"float32[2] 3 17", "float32[2,2] 1 3 13 17"},
		},
		{
			"pieces of a split tensor",
			onnxtest.Model(18, `input x int8[n,2]; const last int64[] -1; const two int64[] 2; const sizes int64[2] 1 2
				rows = SplitToSequence x keepdims=0; pairs = SplitToSequence x two; parts = SplitToSequence x sizes
				a = SequenceAt rows last; b = SequenceAt pairs last; c = SequenceAt parts last; output a b c`),
			[]string{"int8[3,2] 1 2 3 4 5 6"}, []string{"int8[2] 5 6", "int8[1,2] 5 6", "int8[2,2] 3 4 5 6"},
		},
		{
			"a list that a short loop fills",
			onnxtest.Model(18, `input x int64[1]; const n int64[] 3; none = SequenceEmpty
				all = Loop n _ none body=#0; y = ConcatFromSequence all axis=0 new_axis=1; output y`,
				body(`input i; input c; input s; v = Mul x i; t = SequenceInsert s v; output c t`)),
			[]string{"int64[1] 5"}, []string{"int64[3,1] 0 5 10"},
		},
		{"functions", functionModel(), []string{"float32[2] -4 4"}, []string{"float32[2] -1 4", "float32[2] -0.25 1"}},
		{
			"initializers that are also inputs",
			onnxtest.Model(9, `input w float32[1]; input x float32[1]; const w float32[1] 2
				y = Mul x w; output y w x`),
			[]string{"float32[1] 3"}, []string{"float32[1] 6", "float32[1] 2", "float32[1] 3"},
		},
		{
			"nodes out of order",
			onnxtest.Model(16, `input c bool[]; input x float32[1]
				t = Neg y; y = If c then_branch=#0 else_branch=#1; b = Add a a; a = Neg x; output t`,
				body(`u = Mul t b; t = Neg x; output u`), body(`output a`)),
			[]string{"bool[] 1", "float32[1] 3"}, []string{"float32[1] -18"},
		},
		{"sparse initializers", sparseModel(), nil, []string{"float32[2,2] 0 5 7 0"}},
	}
}

func function(name, text string) *pb.Function {
	g := onnxtest.Graph(text)
	f := &pb.Function{ID: pb.OperatorID{Domain: "acme", Name: name}, Nodes: g.Nodes, Opsets: pb.Opsets{"": 18}}
	for _, v := range g.Inputs {
		f.Inputs = append(f.Inputs, v.Name)
	}
	for _, v := range g.Outputs {
		f.Outputs = append(f.Outputs, v.Name)
	}
	return f
}

// functionModel passes an attribute and an optional input through two calls.
func functionModel() *pb.Model {
	m := onnxtest.Model(18, `input x float32[2]; const top float32[] 1
		y = acme.Outer x; z = acme.Outer x top slope=0.0625; output y z`)
	outer := function("Outer", `input a; input top; b = acme.Inner a top alpha=@slope; output b`)
	inner := function("Inner", `input x; input top; y = LeakyRelu x alpha=@alpha; z = Clip y _ top; output z`)
	outer.Attributes = []string{"slope"}
	inner.Defaults = []*pb.Attribute{{Name: "alpha", Type: pb.AttrFloat, Float: 0.25}}
	m.Functions = []*pb.Function{outer, inner}
	return m
}

func sparseModel() *pb.Model {
	m := onnxtest.Model(13, `const w float32[2] 5 7; const at int64[2,2] 0 1 1 0; output w`)
	parts := m.Graph.Initializers
	m.Graph.Initializers = []*pb.Tensor{{Dims: []int64{2, 2}, Values: parts[0], Indices: parts[1]}}
	return m
}

func TestPrograms(t *testing.T) {
	for _, p := range programs() {
		t.Run(p.name, func(t *testing.T) { expect(t, mustParse(t, p.model), tensors(p.inputs...), p.results...) })
	}
}

func TestBranchThatDoesNotFitFailsOnlyWhenTaken(t *testing.T) {
	fits, misfits := body(`y = Neg x; output y`), body(`const axes int64[1] 0; y = Squeeze x axes; output y`)
	for taken, bodies := range map[bool][]*pb.Graph{true: {fits, misfits}, false: {misfits, fits}} {
		g := mustParse(t, onnxtest.Model(16, `input c bool[]; input x float32[2]
			y = If c then_branch=#0 else_branch=#1; output y`, bodies...))
		x := onnxtest.Tensor("float32[2] 1 2")
		expect(t, g, []*tensor.Tensor{tensor.Scalar(taken), x}, "float32[2] -1 -2")
		_, err := graph.Evaluate(t.Context(), g, []*tensor.Tensor{tensor.Scalar(!taken), x}, nil)
		if !errors.Is(err, tensor.ErrInvalidArgument) {
			t.Errorf("taking the other branch gave %v", err)
		}
	}
}

func TestCommonOperatorsLowerToTheirFastForms(t *testing.T) {
	const weights = `const w float32[1,8,3]; const r float32[1,8,2]; const c float32[3] 1 2 3; const m float32[4,3]`
	for _, c := range []struct {
		text string
		want []*op.Kind // apart from views and shapes
	}{
		{`input x float32[n,3]; const b float32[4]; y = Gemm x m b transB=1`, []*op.Kind{op.MatMul, op.Add}},
		{`input x float32[n,3,h,w]; y = BatchNormalization x c c c c`, []*op.Kind{op.Mul, op.Add}},
		{`input x float32[n,3]; y = LayerNormalization x c c`, []*op.Kind{op.LayerNorm}},
		{`input x float32[n,3]; const k float32[] 6; y = Clip x _ k`, []*op.Kind{op.Clip}},
		{`input x float32[n,4]; y, z = Split x axis=1 num_outputs=2`, nil},
		{`input x float32[n,2,s,4]; y = Attention x x x`, []*op.Kind{op.Attention}},
		{`input x float32[n,s,4]; y = Einsum x x equation=bid,bjd->bij`, []*op.Kind{op.MatMul}},
		{`input x float32[1,1,3]; const h float32[1,2,3]; const u float32[1,2,2]; y = RNN x h u`,
			[]*op.Kind{op.MatMul, op.Add, op.Add, op.Tanh}},
	} {
		g := mustParse(t, onnxtest.Model(23, weights+";"+c.text+"; output y"))
		var got []*op.Kind
		shapes := graph.ShapeNodes(g)
		for n := range g.AllNodes() {
			if n.Name != "y" {
				t.Errorf("%s: a node is named %q", c.text, n.Name)
			}
			if n.Op.Kind.Class != op.View && !shapes[n] {
				got = append(got, n.Op.Kind)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s became %v, want %v", c.text, got, c.want)
		}
	}
}
