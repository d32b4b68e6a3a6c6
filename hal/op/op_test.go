package op

import (
	"errors"
	"math"
	"reflect"
	"testing"

	"github.com/gohal/gohal/hal/tensor"
)

const open = tensor.Dynamic

type shapes = []tensor.Shape

func floats(list shapes) (types []tensor.Type) {
	for _, shape := range list {
		types = append(types, tensor.TypeOf(tensor.Float32, shape...))
	}
	return types
}

func TestShapeRules(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		kind   *Kind
		params Params
		in     shapes
		want   string
	}{
		{Add, Params{}, shapes{{open, 1, open}, {3, 1}}, "[?,3,?]"},
		{Add, Params{}, shapes{{open}, {0}}, "[0]"},
		{Add, Params{}, shapes{{2}, {3}}, refused},
		{AddUpdate, Params{}, shapes{{1}, {3}}, refused},
		{Reshape, Params{Shape: []int{0, -1, 2}, Inherit: true}, shapes{{open, 6}}, "[?,3,2]"},
		{Reshape, Params{Shape: []int{-1, 2}}, shapes{{open, 6}}, "[?,2]"},
		{Reshape, Params{Shape: []int{-1, 0}}, shapes{{0}}, refused},
		{Reshape, Params{Shape: []int{1 << 32, 1 << 32}}, shapes{{0}}, refused},
		{Squeeze, Params{}, shapes{{1, 2, 1}}, "[2]"},
		{Squeeze, Params{Axes: []int{0}}, shapes{{2}}, refused},
		{Unsqueeze, Params{Axes: []int{-1, 0}}, shapes{{open}}, "[1,?,1]"},
		{Transpose, Params{}, shapes{{1, 2, open}}, "[?,2,1]"},
		{Transpose, Params{Axes: []int{0, -2}}, shapes{{1, 2}}, refused},
		{Slice, Params{Starts: []int{-1}, Ends: []int{math.MinInt}, Strides: []int{-2}}, shapes{{5, 2}}, "[3,2]"},
		{Slice, Params{Starts: []int{Unknown}, Ends: []int{3}}, shapes{{5, 2}}, "[?,2]"},
		{Concat, Params{Axis: -1}, shapes{{open, 2}, {4, 3}}, "[4,5]"},
		{Pad, Params{Pads: []int{-2, 1}, Mode: PadEdge}, shapes{{2}}, refused},
		{ReduceSum, Params{Axes: []int{-1}, KeepDims: true}, shapes{{open, open}}, "[?,1]"},
		{TopK, Params{Count: 3}, shapes{{2}}, refused},
		{MatMul, Params{}, shapes{{open, 1, 2, open}, {5, 3, 4}}, "[?,5,2,4]"},
		{MatMul, Params{}, shapes{{3}, {3, 4}}, refused},
		{Attention, Params{}, shapes{{2, 3}, {5, 3}, {5, 4}, {7, 1, 5}}, "[7,2,4]"},
		{Attention, Params{}, shapes{{1, 3}, {5, 3}, {5, 4}, {2, 5}}, refused},
		{Conv, Params{Strides: []int{2}, Padding: PadSameUpper, Groups: 2}, shapes{{open, 4, 7}, {6, 2, 3}}, "[?,6,4]"},
		{Conv, Params{}, shapes{{1, 4, 7}, {6, 2, 3}}, refused},
		{ConvTranspose, Params{Strides: []int{2}, OutputPads: []int{1}}, shapes{{1, 4, 3}, {4, 2, 3}}, "[1,2,8]"},
		{MaxPool, Params{Window: []int{3}, Strides: []int{2}, Ceil: true}, shapes{{1, 1, 6}}, "[1,1,3]"},
		{MaxPool, Params{Window: []int{1}, Strides: []int{2}, Ceil: true}, shapes{{1, 1, 2}}, "[1,1,1]"},
		{Resize, Params{Scales: []float64{float64(float32(0.7))}}, shapes{{10}}, "[7]"},
	} {
		o, got := Op{Kind: c.kind, Params: c.params}, refused
		out, err := o.Infer(floats(c.in))
		if err == nil {
			got = out[0].Shape.String()
			normal := o
			if again, err := o.Infer(floats(c.in)); err != nil || !again[0].Equal(out[0]) || !reflect.DeepEqual(o, normal) {
				t.Errorf("%v of %v: the normal form does not stay: %v", c.kind, c.in, err)
			}
		}
		if got != c.want || err != nil && !errors.Is(err, tensor.ErrInvalidArgument) {
			t.Errorf("%v of %v: got %s (%v), want %s", c.kind, c.in, got, err, c.want)
		}
	}
}

func TestParamsNameTheFieldsInOrder(t *testing.T) {
	if len(AllParams()) != reflect.TypeFor[Params]().NumField() || ParamTo.String() != "To" ||
		ParamChain.String() != "Chain" {
		t.Error("Param and Params are out of step")
	}
}

func TestSetFromRefusesWhatWouldLookUnknown(t *testing.T) {
	for param, value := range map[Param]*tensor.Tensor{
		ParamAxis: tensor.Scalar[int64](Unknown), ParamAxes: tensor.Of([]int64{Unknown}),
		ParamScales: tensor.Of([]float64{math.NaN()}), ParamCount: tensor.Of([]int64{1, 2}),
	} {
		if err := new(Params).SetFrom(param, value); !errors.Is(err, tensor.ErrInvalidArgument) {
			t.Errorf("%v: got %v", param, err)
		}
	}
}
