package chain

import (
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// Joined is a chain of elementwise operators of any types, with a result of type To. Unlike an
// [op.Fused], it may hold casts, comparisons, Where and quantization.
var Joined = &op.Kind{
	Name: "cpu.Chain", Class: op.Elementwise, MinInputs: 1, MaxInputs: op.MaxFusedInputs, DTypes: tensor.All,
	Params: []op.Param{op.ParamTo}, Results: op.Cast.Results,
}

// links is the Private of a Joined.
type links []link

type link struct {
	op   op.Op
	args []int
}

// Join returns g with its elementwise operators joined into chains.
func Join(g *graph.Graph) (*graph.Graph, error) {
	accept := func(n *graph.Node) bool { return n.Op.Kind != op.Cast || !RoundsTwice(n.In[0].DType(), n.Op.To) }
	return graph.JoinElementwise(g, accept, func(nodes []graph.Link) op.Op {
		chain := make(links, len(nodes))
		for i, l := range nodes {
			chain[i] = link{l.Node.Op, l.Args}
		}
		return op.Op{Kind: Joined, Params: op.Params{To: nodes[len(nodes)-1].Node.Out[0].DType()}, Private: chain}
	})
}

func (chain links) apply(b op.Builder, values []op.Value) op.Value {
	for _, l := range chain {
		args := make([]op.Value, len(l.args))
		for i, arg := range l.args {
			args[i] = values[arg]
		}
		values = append(values, b.Apply(l.op, args...))
	}
	return values[len(values)-1]
}
