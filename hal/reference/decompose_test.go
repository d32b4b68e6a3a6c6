package reference

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func TestEveryOperatorRuns(t *testing.T) {
	for _, kind := range op.All() {
		direct := kernels[kind] != nil || indexKernels[kind] != nil || kind.Class == op.View
		if !direct && kind != op.Fused && kind != op.If && kind != op.Loop {
			t.Errorf("%v has no kernel", kind)
		}
	}
}

// sample returns seeded values between -4 and 4, or small whole ones.
func sample(dtype tensor.DType, shape ...int) *tensor.Tensor {
	t := tensor.New(tensor.TypeOf(dtype, shape...))
	r := rand.New(rand.NewPCG(uint64(t.Len()), uint64(len(shape))))
	for i := range t.Len() {
		if t.SetFloat(i, 8*r.Float64()-4); tensor.Integers.Has(dtype) {
			t.SetInt(i, r.Int64N(256)-128)
		}
	}
	return t
}

type composite struct {
	op op.Op
	in []*tensor.Tensor
}

func composites(dtype tensor.DType) []composite {
	var cases []composite
	add := func(kind *op.Kind, p op.Params, in ...*tensor.Tensor) {
		if kind.DTypes.Has(in[0].DType()) {
			cases = append(cases, composite{op.Op{Kind: kind, Params: p}, in})
		}
	}
	of := func(shape ...int) *tensor.Tensor { return sample(dtype, shape...) }
	none, x := op.Params{}, of(3, 5, 7)
	for _, kind := range []*op.Kind{op.Relu, op.Sigmoid, op.HardSwish, op.Silu, op.Softplus, op.Gelu, op.DynamicQuantize} {
		add(kind, none, x)
		add(kind, none, of(2, 0))
	}
	add(op.Gelu, op.Params{Mode: op.GeluTanh}, x)
	add(op.LeakyRelu, op.Params{Alpha: 0.1}, x)
	add(op.Clip, op.Params{Alpha: -1, Beta: math.Inf(1)}, x)
	add(op.HardSigmoid, op.Params{Alpha: 0.2, Beta: 0.5}, x)
	add(op.AddUpdate, op.Params{Alpha: 3, Beta: -2, Gamma: 7}, x, of(5, 1))
	for axis := range 3 {
		add(op.Softmax, op.Params{Axis: axis}, x)
		add(op.LogSoftmax, op.Params{Axis: axis}, x)
		add(op.LayerNorm, op.Params{Epsilon: 0.01}, []*tensor.Tensor{x, of(7), of(1, 7).Reshaped(7)}[:axis+1]...)
		add(op.RMSNorm, op.Params{Epsilon: 0.01}, []*tensor.Tensor{x, of(7), of(1, 7).Reshaped(7)}[:axis+1]...)
	}
	for _, mask := range [][]*tensor.Tensor{nil, {of(4)}, {of(2, 1, 5, 1)}, {of(5, 4)}, {of()}} {
		add(op.Attention, op.Params{Alpha: 0.3}, append([]*tensor.Tensor{x, of(4, 7), of(3, 4, 2)}, mask...)...)
	}
	add(op.Attention, op.Params{Alpha: 1}, x, of(0, 7), of(0, 2))
	add(op.Quantize, none, x, tensor.ScalarOf(dtype, 0.02), sample(tensor.Int8, 5, 1))
	add(op.Dequantize, none, x, sample(tensor.Float32, 7), of(5, 1))
	add(op.Dequantize, none, x, sample(tensor.Float16), of())
	add(op.MatMulInteger, none, x, sample(tensor.Int8, 7, 6), of(5, 1), sample(tensor.Int8, 6))
	add(op.ConvInteger, op.Params{Pads: []int{1, 2}}, x, sample(tensor.Int8, 4, 5, 3), of(), sample(tensor.Int8, 4, 1, 1))
	return cases
}

func TestDecompositionsMatchTheirKernels(t *testing.T) {
	tolerances := map[tensor.DType]float64{
		tensor.Float64: 1e-13, tensor.Float32: 1e-5, tensor.Float16: 1.0 / 1024, tensor.BFloat16: 1.0 / 128,
	}
	tested := map[*op.Kind]bool{op.Fused: true}
	for dtype := range tensor.All.Each() {
		for _, c := range composites(dtype) {
			tested[c.op.Kind] = true
			want, err := Apply(c.op, c.in...)
			if err != nil {
				t.Fatalf("%v of %v: %v", c.op.Kind, c.in, err)
			}
			// A copy of the kind has no kernel, and so is decomposed.
			kind := *c.op.Kind
			got, err := Apply(op.Op{Kind: &kind, Params: c.op.Params}, c.in...)
			if err != nil {
				t.Fatalf("decomposed %v of %v: %v", &kind, c.in, err)
			}
			for r := range want {
				for i, w := range want[r].Floats() {
					if g := got[r].Float(i); g != w && !(math.Abs(g-w) <= tolerances[want[r].DType()]*(1+math.Abs(w))) {
						t.Fatalf("%v of %v: element %d of result %d is %v, and decomposed %v", &kind, c.in, i, r, w, g)
					}
				}
			}
		}
	}
	for _, kind := range op.All() {
		if kind.Composite() && !tested[kind] {
			t.Errorf("%v has no case", kind)
		}
	}
}
