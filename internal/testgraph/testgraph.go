// Package testgraph makes seeded random graphs, for comparing backends, placements and passes
// with [graph.Evaluate]. The graphs are float32 and small, and their functions are continuous
// and of moderate gain, so that correct implementations agree closely.
package testgraph

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/tensor"
)

// Options shape a graph. The zero value allows everything.
type Options struct {
	Steps     int  // roughly how many layers; 0 means 16
	Static    bool // no dynamic sizes
	NoControl bool // no If and no Loop
}

// Case is a random graph, and the way to make its inputs.
type Case struct {
	Graph *graph.Graph
	seed  uint64
}

// maxDynamic is the largest size that [Case.Inputs] gives a dynamic axis.
const maxDynamic = 6

// New returns the graph of a seed. Its inputs, outputs and nodes have names.
func New(seed uint64, options Options) *Case {
	g := &generator{
		Builder: graph.NewBuilder(), Rand: rand.New(rand.NewPCG(seed, 0)), options: options, bounds: &[]int{0},
	}
	batch, length := g.pick(1, 2), g.pick(3, 4, 5)
	if !options.Static {
		batch, length = g.dynamic(maxDynamic), g.dynamic(maxDynamic)
	}
	g.input("image", batch, g.pick(1, 3, 8, 17), length, g.pick(4, 7))
	g.input("sequence", batch, length, g.pick(4, 9, 16))
	for step := range cmp.Or(options.Steps, 16) {
		g.Name("layer" + strconv.Itoa(step))
		g.grow()
	}
	for i, v := range g.pool {
		if v.Node != nil && (!v.read || g.IntN(10) == 0) {
			g.Output("out"+strconv.Itoa(i), v.Value)
		}
	}
	built, err := g.Graph()
	if err != nil {
		panic(fmt.Sprintf("testgraph: seed %d: %v", seed, err))
	}
	return &Case{built, seed}
}

// Inputs returns inputs for the graph. Each variant has other values, and may have other sizes.
func (c *Case) Inputs(variant uint64) []*tensor.Tensor {
	r, sizes := rand.New(rand.NewPCG(c.seed, variant+1)), map[string]int{}
	var inputs []*tensor.Tensor
	for _, v := range c.Graph.Inputs {
		shape := slices.Clone(v.Shape())
		for axis, name := range v.Dims {
			if shape[axis] == tensor.Dynamic {
				sizes[name] = cmp.Or(sizes[name], 1+r.IntN(maxDynamic))
				shape[axis] = sizes[name]
			}
		}
		inputs = append(inputs, uniform(r, 1, shape))
	}
	return inputs
}

// Check compares results with those of [graph.Evaluate]. Each element may be off by tolerance
// times the largest magnitude in its tensor, or by tolerance if that is more.
func (c *Case) Check(inputs, results []*tensor.Tensor, tolerance float64) error {
	want, err := graph.Evaluate(context.Background(), c.Graph, inputs, nil)
	if err != nil {
		return fmt.Errorf("seed %d: %w", c.seed, err)
	}
	if len(results) != len(want) {
		return fmt.Errorf("seed %d: got %d results, want %d", c.seed, len(results), len(want))
	}
	for r, got := range results {
		place := fmt.Sprintf("seed %d: %s (%v)", c.seed, c.Graph.Outputs[r].Name, c.Graph.Outputs[r].Value.Node)
		if !got.Type().Equal(want[r].Type()) {
			return fmt.Errorf("%s is %v, want %v", place, got, want[r])
		}
		values, largest := want[r].Floats(), 1.0
		for _, v := range values {
			largest = max(largest, math.Abs(v))
		}
		for i, v := range values {
			if !(math.Abs(got.Float(i)-v) <= tolerance*largest) {
				return fmt.Errorf("%s: element %d is %v, want %v", place, i, got.Float(i), v)
			}
		}
	}
	return nil
}

func uniform(r *rand.Rand, limit float64, shape []int) *tensor.Tensor {
	t := tensor.New(tensor.TypeOf(tensor.Float32, shape...))
	for i := range t.Len() {
		t.SetFloat(i, limit*(2*r.Float64()-1))
	}
	return t
}
