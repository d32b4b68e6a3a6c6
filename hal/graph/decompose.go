package graph

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// Decomposable reports whether the node can be written as simpler ones.
func (n *Node) Decomposable() bool { return n.Op.Kind.Composite() && len(n.Late) == 0 }

// Decompose adds the decomposition of a composite operator in its place, and returns the
// results. It goes one level down, so some of the new nodes may be composite too.
func (b *Builder) Decompose(o op.Op, in ...*Value) []*Value {
	if _, err := o.Infer(Types(in)); err != nil {
		b.Fail(err)
		return placeholders(maxResults)
	}
	return convert[*Value](o.Decompose(opBuilder{b}, convert[op.Value](in)))
}

// opBuilder is a Builder as package op knows one.
type opBuilder struct{ b *Builder }

func (o opBuilder) Apply(operator op.Op, in ...op.Value) op.Value {
	return o.b.Apply(operator, convert[*Value](in)...)
}

func (opBuilder) Constant(t *tensor.Tensor) op.Value { return Constant(t) }

func convert[To, From op.Value](values []From) []To {
	out := make([]To, len(values))
	for i, v := range values {
		out[i] = op.Value(v).(To)
	}
	return out
}
