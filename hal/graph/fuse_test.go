package graph_test

import (
	"testing"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func TestFuseElementwise(t *testing.T) {
	tests := []struct {
		name, want string
		build      func(m model) *graph.Value
	}{
		{"a lone node stays", "Exp", func(m model) *graph.Value { return m.Do(op.Exp, m.in(dyn, 4)) }},
		{"a diamond is one chain", "Fused", func(m model) *graph.Value {
			x := m.Do(op.Tanh, m.in(dyn, 4))
			return m.Do(op.Add, m.Do(op.Exp, x), m.op(op.LeakyRelu, op.Params{Alpha: 0.3}, x))
		}},
		{"what others read is computed once", "Fused Softmax Fused", func(m model) *graph.Value {
			x := m.Do(op.Tanh, m.with(op.Mul, m.in(dyn, 4), 2))
			return m.Do(op.Abs, m.Do(op.Add, x, m.Do(op.Softmax, x)))
		}},
		{"a broadcast operand has its own chain", "Fused Fused", func(m model) *graph.Value {
			small := m.Do(op.Sqrt, m.Do(op.Abs, m.in(dyn, 1)))
			return m.Do(op.Relu, m.Do(op.Mul, m.in(dyn, 4), small))
		}},
		{"a refused node splits the chain", "Fused Erf Neg", func(m model) *graph.Value {
			return m.Do(op.Neg, m.Do(op.Erf, m.Do(op.Exp, m.Do(op.Neg, m.in(3)))))
		}},
		{"integers stay", "Cast Neg Abs", func(m model) *graph.Value {
			return m.Do(op.Abs, m.Do(op.Neg, m.cast(m.in(3), tensor.Int32)))
		}},
		{"too many steps", "Fused Fused", func(m model) *graph.Value {
			x := m.in(3)
			for range 2 * op.MaxFusedSteps {
				x = m.Do(op.Sin, x)
			}
			return x
		}},
		{"too many operands", "Fused Fused", func(m model) *graph.Value {
			x := m.in(3)
			for range op.MaxFusedInputs + 4 {
				x = m.Do(op.Add, x, m.in(3))
			}
			return x
		}},
		{"bodies", "Loop Fused", func(m model) *graph.Value {
			yes := graph.Constant(tensor.Scalar(true))
			return m.Loop(graph.Constant(tensor.Scalar[int64](3)), yes, []*graph.Value{m.in(dyn)},
				func(b *graph.Builder, _ *graph.Value, carried []*graph.Value) []*graph.Value {
					return []*graph.Value{yes, b.Do(op.Sin, b.Do(op.Exp, carried[0]))}
				})[0]
		}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			checkPass(t, test.build, test.want, func(g *graph.Graph) (*graph.Graph, error) {
				return graph.FuseElementwise(g, func(n *graph.Node) bool { return n.Op.Kind != op.Erf })
			})
		})
	}
}
