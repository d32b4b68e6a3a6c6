package graph_test

import (
	"testing"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/internal/testgraph"
)

func TestPassesKeepTheResultsOfRandomGraphs(t *testing.T) {
	fuse := func(g *graph.Graph) (*graph.Graph, error) { return graph.FuseElementwise(g, nil) }
	decompose := func(g *graph.Graph) (*graph.Graph, error) {
		return graph.Rewrite(g, func(w *graph.Rewriter, n *graph.Node) []value {
			if !n.Decomposable() {
				return nil
			}
			return w.Decompose(n.Op, w.Values(n.In)...)
		})
	}
	for seed := range uint64(150) {
		c := testgraph.New(seed, testgraph.Options{Static: seed%5 == 0})
		g := c.Graph
		for i, pass := range []func(*graph.Graph) (*graph.Graph, error){graph.Optimize, fuse, decompose, graph.Optimize} {
			var err error
			if g, err = pass(g); err != nil {
				t.Fatalf("seed %d, pass %d: %v", seed, i, err)
			}
			inputs := c.Inputs(uint64(i))
			results, err := graph.Evaluate(t.Context(), g, inputs, func(n *graph.Node, results []*tensor.Tensor) {
				if !n.Out[0].Type().Admits(results[0].Type()) {
					t.Errorf("seed %d, pass %d: %v is declared %v, and gives %v", seed, i, n, n.Out[0].Type(), results[0])
				}
			})
			if err == nil {
				err = c.Check(inputs, results, 2e-5)
			}
			if err != nil {
				t.Fatalf("seed %d, pass %d: %v", seed, i, err)
			}
		}
	}
}
