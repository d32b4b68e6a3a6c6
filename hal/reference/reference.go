// Package reference is the executable meaning of each operator: plain, slow kernels that are
// easy to check by eye. Backends are tested against it. It knows nothing of devices or graphs.
package reference

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// Apply checks an operator against its operands, and returns its results in new memory.
func Apply(o op.Op, in ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	types := make([]tensor.Type, len(in))
	for i, t := range in {
		types[i] = t.Type()
	}
	results, err := o.Infer(types)
	if err != nil {
		return nil, err
	}
	out := make([]*tensor.Tensor, len(results))
	for i, result := range results {
		if err := result.CheckStatic(); err != nil {
			return nil, err
		}
		out[i] = tensor.New(result)
	}
	return out, Run(&o, in, out)
}

// Run computes an operator that has passed [op.Op.Infer] into results of the inferred types,
// whatever they held before. An elementwise result may be the memory of an operand of its type.
func Run(o *op.Op, in, out []*tensor.Tensor) error {
	if o.Kind.Class != op.View {
		return tensor.ErrUnsupported.Errorf("%v has no reference kernel", o.Kind)
	}
	layout, _ := o.Kind.View(&o.Params, tensor.Dense(in[0].Type()), out[0].Shape())
	tensor.Copy(out[0].Bytes(), tensor.Dense(out[0].Type()), in[0].Bytes(), layout)
	return nil
}
