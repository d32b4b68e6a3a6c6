package graph_test

import (
	"fmt"
	"testing"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
)

// BenchmarkPasses shows that time follows the number of nodes and the size of the weights.
func BenchmarkPasses(b *testing.B) {
	for _, size := range []struct{ layers, channels int }{{1000, 2}, {10000, 2}, {25, 1000}} {
		m := newModel()
		x := m.in(dyn, size.channels, dyn)
		for range size.layers {
			y := m.Do(op.Conv, x, m.weights(size.channels, size.channels, 1))
			y = m.Do(op.Add, m.Do(op.Mul, y, m.weights(size.channels, 1)), m.weights(size.channels, 1))
			x = m.shaped(op.Reshape, m.Do(op.Add, x, m.Do(op.Mul, y, m.Do(op.Sigmoid, y))), m.Do(op.ShapeOf, x))
		}
		g := m.finish(b, x)
		b.Run(fmt.Sprintf("%d layers of %d channels", size.layers, size.channels), func(b *testing.B) {
			for b.Loop() {
				optimized, err := graph.Optimize(g)
				if err == nil {
					_, err = graph.FuseElementwise(optimized, nil)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
