package reference

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// randomOp gives an operator small, and often wrong, parameters.
func randomOp(r *rand.Rand, kind *op.Kind) op.Op {
	o := op.Op{Kind: kind}
	for _, param := range kind.Params {
		if r.IntN(3) == 0 {
			continue
		}
		switch field := o.Field(param).(type) {
		case *int:
			*field = r.IntN(4) - 1
		case *bool:
			*field = true
		case *[]int:
			for range r.IntN(3) {
				*field = append(*field, r.IntN(5)-1)
			}
		case *[]float64:
			*field = slices.Repeat([]float64{3 * r.Float64()}, r.IntN(3))
		case *op.Mode:
			*field = op.Mode(r.IntN(2) * r.IntN(int(op.RoundUp)+1))
		case *tensor.DType:
			*field = tensor.DType(1 + r.IntN(int(tensor.Bool)))
		}
	}
	return o
}

// Whatever passes an operator's checks must run, and fit what was inferred with sizes left open.
func TestRandomOperandsRunOrAreRefused(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for _, kind := range op.All() {
		dtypes := slices.Collect(kind.DTypes.Each())
		for range 1500 {
			o, dtype, rank := randomOp(r, kind), dtypes[r.IntN(len(dtypes))], r.IntN(4)
			var in []*tensor.Tensor
			var open []tensor.Type
			for i := range min(kind.MinInputs+r.IntN(2), kind.MaxInputs) {
				x := tensor.TypeOf(dtype)
				if i == 1 && indexKernels[kind] != nil {
					x.DType = tensor.Int64
				}
				for range rank * min(r.IntN(6), 1) {
					x.Shape = append(x.Shape, (1+r.IntN(7))/2%4)
				}
				in = append(in, tensor.New(x))
				if len(x.Shape) > 0 {
					x.Shape = x.Shape.With(r.IntN(rank), tensor.Dynamic)
				}
				open = append(open, x)
			}
			out, err := Apply(o, in...)
			if err != nil {
				continue
			}
			if inferred, err := o.Infer(open); err != nil || !inferred[0].Admits(out[0].Type()) {
				t.Fatalf("%v %+v of %v gives %v, but of %v: %v, %v", kind, o.Params, in, out, open, inferred, err)
			}
			if again, err := Apply(o, in...); err != nil || !again[0].Type().Equal(out[0].Type()) {
				t.Fatalf("%v %+v of %v changes after inferring %v: %v", kind, o.Params, in, open, err)
			}
		}
	}
}
