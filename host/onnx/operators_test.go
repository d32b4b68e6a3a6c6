package onnx_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host/onnx"
	"github.com/gohal/gohal/host/onnx/internal/lower"
	"github.com/gohal/gohal/host/onnx/internal/onnxtest"
	"github.com/gohal/gohal/host/onnx/internal/pb"
)

// operatorCase is an entry of testdata/operators.txt.
type operatorCase struct {
	operator, attributes string
	opset                int
	inputs, results      []string
}

func operatorCases(t testing.TB) []*operatorCase {
	text, err := os.ReadFile("testdata/operators.txt")
	if err != nil {
		t.Fatal(err)
	}
	var cases []*operatorCase
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		switch list := strings.Split(strings.Join(words[1:], " "), "; "); words[0] {
		case "<":
			cases[len(cases)-1].inputs = list
		case ">":
			cases[len(cases)-1].results = list
		default:
			opset, _ := strconv.Atoi(words[1])
			attributes := strings.Join(words[2:], " ")
			cases = append(cases, &operatorCase{operator: words[0], opset: opset, attributes: attributes})
		}
	}
	return cases
}

// A declaration says how much a model tells of input i, or returns nil to make it an initializer.
type declaration func(i int, exact *pb.ValueInfo) *pb.ValueInfo

func withoutSizes(info *pb.ValueInfo) *pb.ValueInfo {
	info.Dims = slices.Repeat([]pb.Dim{{Size: tensor.Dynamic}}, len(info.Dims))
	return info
}

func firstOnly(change func(*pb.ValueInfo) *pb.ValueInfo) declaration {
	return func(i int, exact *pb.ValueInfo) *pb.ValueInfo {
		if i > 0 {
			return nil
		}
		return change(exact)
	}
}

var declarations = []struct {
	name      string
	declare   declaration
	mayRefuse bool
}{
	{"inputs", func(_ int, exact *pb.ValueInfo) *pb.ValueInfo { return exact }, false},
	{"constants", func(int, *pb.ValueInfo) *pb.ValueInfo { return nil }, false},
	{"weights and open sizes", firstOnly(withoutSizes), false},
	{"all sizes open", func(_ int, exact *pb.ValueInfo) *pb.ValueInfo { return withoutSizes(exact) }, true},
	{"unknown rank", firstOnly(func(v *pb.ValueInfo) *pb.ValueInfo { v.Ranked, v.Dims = false, nil; return v }), true},
}

func (c *operatorCase) model(declare declaration) (*pb.Model, []*tensor.Tensor) {
	var in, out []string
	var given []*tensor.Tensor
	g := &pb.Graph{}
	for i, text := range c.inputs {
		if in = append(in, "_"); text == "_" {
			continue
		}
		in[i] = fmt.Sprint("x", i)
		if info := declare(i, onnxtest.Info(in[i], strings.Fields(text)[0])); info != nil {
			g.Inputs, given = append(g.Inputs, info), append(given, onnxtest.Tensor(text))
		} else {
			g.Initializers = append(g.Initializers, onnxtest.Stored(in[i], onnxtest.Tensor(text)))
		}
	}
	for i := range c.results {
		out = append(out, fmt.Sprint("y", i))
	}
	m := onnxtest.Model(c.opset, fmt.Sprintf("%s = %s %s %s; output %s",
		strings.Join(out, ","), c.operator, strings.Join(in, " "), c.attributes, strings.Join(out, " ")))
	m.Graph.Inputs, m.Graph.Initializers = g.Inputs, g.Initializers
	return m, given
}

func TestOperatorsHoweverMuchIsKnownOfTheirOperands(t *testing.T) {
	for _, c := range operatorCases(t) {
		for _, d := range declarations {
			t.Run(c.operator+"/"+d.name, func(t *testing.T) {
				m, inputs := c.model(d.declare)
				g, err := onnx.Parse(onnxtest.Encode(m))
				if d.mayRefuse && errors.Is(err, tensor.ErrUnsupported) &&
					strings.Contains(err.Error(), "must be known") {
					t.Skip(err)
				}
				if err != nil {
					t.Fatal(err)
				}
				expect(t, g, inputs, c.results...)
			})
		}
	}
}

func TestEveryOperatorHasACase(t *testing.T) {
	covered := []string{"If", "Loop", "Scan", "SplitToSequence", "SequenceAt", "SequenceEmpty",
		"SequenceInsert", "ConcatFromSequence"} // in control_test.go
	for _, c := range operatorCases(t) {
		covered = append(covered, c.operator)
	}
	for _, name := range lower.Operators() {
		if !slices.Contains(covered, name) {
			t.Errorf("%s has no case", name)
		}
	}
}

func mustParse(t testing.TB, m *pb.Model) *graph.Graph {
	t.Helper()
	g, err := onnx.Parse(onnxtest.Encode(m))
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func tensors(texts ...string) []*tensor.Tensor {
	list := make([]*tensor.Tensor, len(texts))
	for i, text := range texts {
		list[i] = onnxtest.Tensor(text)
	}
	return list
}

// expect runs a graph, and compares its results to five digits.
func expect(t *testing.T, g *graph.Graph, inputs []*tensor.Tensor, results ...string) {
	t.Helper()
	got, err := graph.Evaluate(t.Context(), g, inputs, nil)
	if err != nil || len(got) != len(results) {
		t.Fatalf("got %v, %v", got, err)
	}
	near := func(a, b float64) bool { return a == b || math.Abs(a-b) <= 1e-6+6e-5*math.Abs(b) && !math.IsInf(b, 0) }
	for i, want := range tensors(results...) {
		if !got[i].Type().Equal(want.Type()) || !slices.EqualFunc(got[i].Floats(), want.Floats(), near) {
			t.Errorf("result %d is %v %v, want %s", i, got[i], got[i].Floats(), results[i])
		}
		if inferred := g.Outputs[i].Value.Type(); !inferred.Admits(want.Type()) {
			t.Errorf("result %d was inferred to be %v, but is %v", i, inferred, want)
		}
	}
}
