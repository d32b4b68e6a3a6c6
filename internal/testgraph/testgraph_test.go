package testgraph

import (
	"math"
	"testing"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
)

func TestGraphsRunAndCoverTheUsualOperators(t *testing.T) {
	seen := map[*op.Kind]bool{}
	for seed := range uint64(60) {
		options := Options{Static: seed%3 == 0, NoControl: seed%4 == 0}
		c := New(seed, options)
		for n := range c.Graph.AllNodes() {
			if seen[n.Op.Kind] = true; options.NoControl && len(n.Bodies) > 0 {
				t.Errorf("seed %d has %v", seed, n)
			}
		}
		results, err := graph.Evaluate(t.Context(), c.Graph, c.Inputs(0), nil)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		again := New(seed, options)
		if err := again.Check(again.Inputs(0), results, 0); err != nil {
			t.Errorf("the same seed gives other results: %v", err)
		}
		spoiled := results[0].Clone()
		spoiled.SetFloat(0, math.NaN())
		if results[0] = spoiled; c.Check(c.Inputs(0), results, 1) == nil {
			t.Errorf("seed %d: a NaN passes the check", seed)
		}
	}
	for _, kind := range []*op.Kind{op.Conv, op.MatMul, op.MaxPool, op.Concat, op.Reshape, op.ShapeOf, op.If, op.Loop} {
		if !seen[kind] {
			t.Errorf("no graph has %v", kind)
		}
	}
}
