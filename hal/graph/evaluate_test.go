package graph_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func TestEvaluateNamesTheNodeThatFails(t *testing.T) {
	m := newModel()
	m.Name("embedding")
	g := m.finish(t, m.Do(op.Gather, m.in(3), ints(3)))
	_, err := graph.Evaluate(t.Context(), g, []*tensor.Tensor{m.sample(tensor.Float32, 3)}, nil)
	if !errors.Is(err, tensor.ErrInvalidArgument) || !strings.Contains(err.Error(), `Gather "embedding"`) {
		t.Errorf("got %v", err)
	}
	for _, inputs := range [][]*tensor.Tensor{nil, {nil}, {m.sample(tensor.Int8, 3)}} {
		if _, err := graph.Evaluate(t.Context(), g, inputs, nil); !errors.Is(err, tensor.ErrInvalidArgument) {
			t.Errorf("inputs %v: got %v", inputs, err)
		}
	}
}

func TestEvaluateLeavesAnEndlessLoopWhenCancelled(t *testing.T) {
	m, always := newModel(), graph.Constant(tensor.Scalar(true))
	g := m.finish(t, m.Loop(ints(math.MaxInt64), always, []value{m.weights(1)},
		func(b *graph.Builder, _ value, carried []value) []value {
			return []value{always, b.Do(op.Concat, carried[0], m.weights(1))}
		})...)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := graph.Evaluate(ctx, g, nil, func(_ *graph.Node, results []*tensor.Tensor) {
		if results[0].Len() == 5 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestBuilderKeepsKnownSizesThroughShapeArithmetic(t *testing.T) {
	m := newModel()
	x := m.in(dyn, 6)
	y := m.shaped(op.Reshape, x, m.size(x, 0), m.with(op.Div, m.size(x, 1), 2), ints(2))
	g := m.finish(t, y)
	if got := y.Shape().String(); got != "[?,3,2]" || len(graph.ShapeNodes(g)) != len(g.Nodes)-1 {
		t.Errorf("got %s from %s", got, kinds(g))
	}
}

func TestBuilderKeepsItsFirstError(t *testing.T) {
	m := newModel()
	m.Name("first")
	bad := m.Do(op.Add, m.in(2), m.in(3))
	m.Name("second")
	m.Output("y", m.Do(op.MatMul, bad, nil))
	if _, err := m.Graph(); !errors.Is(err, tensor.ErrInvalidArgument) || !strings.Contains(err.Error(), `"first"`) {
		t.Errorf("got %v", err)
	}
}
