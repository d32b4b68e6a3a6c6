package reference

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// decomposed runs an operator whose decomposition is its only definition, such as [op.Fused].
func decomposed(o *op.Op, in, out []*tensor.Tensor) error {
	args := make([]op.Value, len(in))
	for i, t := range in {
		args[i] = t
	}
	var b eagerBuilder
	results := o.Decompose(&b, args)
	if b.err != nil {
		return b.err
	}
	for i, t := range out {
		copy(t.Bytes(), results[i].(*tensor.Tensor).Bytes())
	}
	return nil
}

// eagerBuilder computes each operator of a decomposition as it comes.
type eagerBuilder struct{ err error }

func (b *eagerBuilder) Constant(t *tensor.Tensor) op.Value { return t }

func (b *eagerBuilder) Apply(o op.Op, args ...op.Value) op.Value {
	if b.err == nil {
		in := make([]*tensor.Tensor, len(args))
		for i, v := range args {
			in[i] = v.(*tensor.Tensor)
		}
		var out []*tensor.Tensor
		if out, b.err = Apply(o, in...); b.err == nil {
			return out[0]
		}
	}
	return tensor.Scalar[float32](0)
}
