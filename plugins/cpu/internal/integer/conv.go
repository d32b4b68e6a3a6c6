package integer

import (
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// maxGroups bounds the products that one convolution becomes.
const maxGroups = 64

// exactTaps is how many products of 8-bit differences a float32 can add up exactly.
const exactTaps = 1 << 24 / (255 * 255)

func acceptConv(q hal.Query) string {
	switch weights := q.In[1]; {
	case q.In[0].Unranked || !weights.Static() || weights.Shape.Len() == 0 || len(q.Late) > 0 || q.Op.Padding != 0:
		return "the window or its padding is not known"
	case varies(q.In[2], 0) || varies(q.In[3], len(weights.Shape)):
		return "zero points vary within a filter"
	case q.Op.Groups > maxGroups && !Depthwise(&q.Op, weights.Shape):
		return "there are too many groups"
	}
	return ""
}

// Depthwise reports whether a ConvInteger is better done by [AsFloat] than by [Convolve].
func Depthwise(o *op.Op, weights tensor.Shape) bool {
	return o.Groups > 1 && weights[0] == o.Groups && weights[1] == 1 && weights[2:].Len() <= exactTaps
}

// AsFloat returns the float32 operands whose plain convolution is exactly a depthwise ConvInteger's.
func AsFloat(b *graph.Builder, x, weights, xZero, weightZero *graph.Value) (_, _ *graph.Value) {
	centre := func(v, zero *graph.Value) *graph.Value {
		return b.Do(op.Dequantize, v, graph.Constant(tensor.Scalar[float32](1)), zero)
	}
	return centre(x, reshape(b, xZero)), centre(weights, weightZero)
}

// Convolve adds a ConvInteger of a channels-last image, as a matrix product for each group.
func Convolve(b *graph.Builder, p *op.Params, image, weights, xZero, weightZero *graph.Value) *graph.Value {
	filter, rank := weights.Shape(), weights.Rank()
	xZero = reshape(b, xZero)
	weightZero = b.Apply(op.Op{Kind: op.Expand, Params: op.Params{Shape: filter[:1]}}, reshape(b, weightZero, -1))
	order := make([]int, rank) // the spatial axes, the channels in and the channels out
	for i := range rank - 2 {
		order[i] = i + 2
	}
	order[rank-2] = 1
	depth := filter[1:].Len()
	matrix := reshape(b, b.Apply(op.Op{Kind: op.Transpose, Params: op.Params{Axes: order}}, weights), depth, filter[0])
	if slices.Max(p.Pads) > 0 {
		pads := slices.Concat([]int{0}, p.Pads[:rank-2], []int{0, 0}, p.Pads[rank-2:], []int{0})
		image = b.Apply(op.Op{Kind: op.Pad, Params: op.Params{Pads: pads}}, image, xZero)
	}
	windows := b.Apply(op.Op{Kind: patches, Params: op.Params{
		Window: filter[2:], Strides: p.Strides, Dilations: p.Dilations, Count: filter[1] * p.Groups,
	}}, image)
	rows := op.Op{Kind: op.Reshape, Params: op.Params{Shape: append(make([]int, rank-1), depth), Inherit: true}}
	groups := make([]*graph.Value, p.Groups)
	for g := range groups {
		part := func(v *graph.Value, size int) *graph.Value {
			if p.Groups == 1 {
				return v
			}
			bounds := op.Params{Axes: []int{-1}, Starts: []int{g * size}, Ends: []int{(g + 1) * size}}
			return b.Apply(op.Op{Kind: op.Slice, Params: bounds}, v)
		}
		out := filter[0] / p.Groups
		groups[g] = b.Do(op.MatMulInteger, b.Apply(rows, part(windows, filter[1])), part(matrix, out), xZero, part(weightZero, out))
	}
	return b.Apply(op.Op{Kind: op.Concat, Params: op.Params{Axis: -1}}, groups...)
}

func reshape(b *graph.Builder, v *graph.Value, shape ...int) *graph.Value {
	return b.Apply(op.Op{Kind: op.Reshape, Params: op.Params{Shape: shape}}, v)
}

// patches views an image [N, spatial..., Count] as [N, positions..., window..., Count].
var patches = &op.Kind{
	Name: "cpu.Patches", Class: op.View, MinInputs: 1, MaxInputs: 1, DTypes: tensor.All,
	Params: []op.Param{op.ParamWindow, op.ParamStrides, op.ParamDilations, op.ParamCount},
	Shapes: func(p *op.Params, in []tensor.Type) ([]tensor.Shape, error) {
		image, last := in[0].Shape, len(in[0].Shape)-1
		planar := tensor.TypeOf(in[0].DType, slices.Concat(image[:1], image[last:], image[1:last])...)
		filter := tensor.TypeOf(in[0].DType, slices.Concat([]int{1, p.Count}, p.Window)...)
		out, err := op.Conv.Shapes(&op.Params{Strides: p.Strides, Dilations: p.Dilations}, []tensor.Type{planar, filter})
		if err != nil {
			return nil, err
		}
		return []tensor.Shape{slices.Concat(image[:1], out[0][2:], p.Window, []int{p.Count})}, nil
	},
	View: func(p *op.Params, in tensor.Layout, out tensor.Shape) (tensor.Layout, bool) {
		n := len(p.Window)
		strides := slices.Concat(in.Strides[:1+n], in.Strides[1:])
		for i := range n {
			strides[1+i] *= p.Strides[i]
			strides[1+n+i] *= p.Dilations[i]
		}
		in.Shape, in.Strides = out, strides
		return in, true
	},
}
