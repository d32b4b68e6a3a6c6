package op

import (
	"slices"

	"github.com/gohal/gohal/hal/tensor"
)

// Concat joins its operands along Axis.
var Concat = &Kind{
	Name: "Concat", MinInputs: 1, MaxInputs: Variadic, DTypes: tensor.All, Params: []Param{ParamAxis},
	Shapes: alongAxis(concatShape),
}

// Pad (x, value?) adds Pads elements around each of Axes (by default all); a negative pad cuts,
// before any is added. The new elements are value, a scalar that defaults to 0, or follow Mode:
// [PadReflect], [PadEdge] or [PadWrap]. In normal form Pads covers every axis.
var Pad = &Kind{
	Name: "Pad", MinInputs: 1, MaxInputs: 2, DTypes: tensor.All, Params: []Param{ParamAxes, ParamPads, ParamMode},
	Shapes: padShape,
}

// Gather (x, indices) replaces Axis of x by the axes of indices, which pick slices along it.
// Indices are int32 or int64 and may count from the end. One out of range is a data error: an
// invalid argument that fails the request, leaves the result undefined and harms nothing else.
var Gather = &Kind{
	Name: "Gather", MinInputs: 2, MaxInputs: 2, DTypes: tensor.All, Params: []Param{ParamAxis}, Results: indexed,
	Shapes: alongAxis(func(p *Params, in []tensor.Type) ([]tensor.Shape, error) {
		return one(slices.Concat(in[0].Shape[:p.Axis], in[1].Shape, in[0].Shape[p.Axis+1:]), nil)
	}),
}

// GatherElements (x, indices) has the shape of indices: each element is that of x at the same
// position, but for Axis, where the index applies. Indices are as for [Gather].
var GatherElements = &Kind{
	Name: "GatherElements", MinInputs: 2, MaxInputs: 2, DTypes: tensor.All, Params: []Param{ParamAxis},
	Results: indexed,
	Shapes: alongAxis(func(p *Params, in []tensor.Type) ([]tensor.Shape, error) {
		return one(in[1].Shape, checkElementIndices(p, in))
	}),
}

// ScatterElements (x, indices, updates) is x with updates stored where [GatherElements] would
// read, or combined with what is there by Mode: [ScatterAdd], [ScatterMul], [ScatterMax] or
// [ScatterMin]. Updates to one position apply in row-major order.
var ScatterElements = &Kind{
	Name: "ScatterElements", MinInputs: 3, MaxInputs: 3, DTypes: tensor.All, Params: []Param{ParamAxis, ParamMode},
	Results: indexed,
	Shapes: alongAxis(func(p *Params, in []tensor.Type) ([]tensor.Shape, error) {
		if err := checkMode(ParamMode, p.Mode, ScatterAdd, ScatterMul, ScatterMax, ScatterMin); err != nil {
			return nil, err
		}
		if !slices.EqualFunc(in[1].Shape, in[2].Shape, agree) {
			return nil, invalid("indices %v and updates %v differ in shape", in[1].Shape, in[2].Shape)
		}
		return one(in[0].Shape, checkElementIndices(p, in))
	}),
}

func indexKinds() []*Kind { return []*Kind{Concat, Pad, Gather, GatherElements, ScatterElements} }

func indexed(_ *Params, in []tensor.Type) ([]tensor.DType, error) {
	if in[1].DType != tensor.Int32 && in[1].DType != tensor.Int64 {
		return nil, invalid("indices are %v, not int32 or int64", in[1].DType)
	}
	return []tensor.DType{in[0].DType}, sameDType(append(in[:1:1], in[2:]...))
}

func checkElementIndices(p *Params, in []tensor.Type) error {
	data, indices := in[0].Shape, in[1].Shape
	fits := len(data) == len(indices)
	for axis := 0; fits && axis < len(data); axis++ {
		fits = axis == p.Axis || data[axis] == dynamic || indices[axis] <= data[axis]
	}
	if !fits {
		return invalid("indices %v do not fit in %v", indices, data)
	}
	return nil
}

func concatShape(p *Params, in []tensor.Type) ([]tensor.Shape, error) {
	out := slices.Clone(in[0].Shape)
	for _, t := range in[1:] {
		fits := len(t.Shape) == len(out)
		for axis := 0; fits && axis < len(out); axis++ {
			switch size := t.Shape[axis]; {
			case axis != p.Axis:
				fits = agree(out[axis], size)
				out[axis] = max(out[axis], size)
			case size == dynamic || out[axis] == dynamic:
				out[axis] = dynamic
			default:
				out[axis] += size
			}
		}
		if !fits {
			return nil, invalid("cannot join %v and %v along axis %d", in[0].Shape, t.Shape, p.Axis)
		}
	}
	return one(out, nil)
}

func padShape(p *Params, in []tensor.Type) ([]tensor.Shape, error) {
	from, rank := in[0].Shape, len(in[0].Shape)
	if err := checkMode(ParamMode, p.Mode, PadReflect, PadEdge, PadWrap); err != nil {
		return nil, err
	}
	if len(in) > 1 && len(in[1].Shape) != 0 {
		return nil, invalid("the padding value has shape %v, and must be a scalar", in[1].Shape)
	}
	if anyUnknown(p.Axes) {
		return one(unknownShape(rank), nil)
	}
	axes, err := normalAxes(p.Axes, rank)
	if err != nil || len(p.Pads) != 2*len(axes) {
		return nil, invalid("pads %v on axes %v do not fit %v", p.Pads, p.Axes, from)
	}
	pads, out := make([]int, 2*rank), slices.Clone(from)
	for i, axis := range axes {
		before, after := p.Pads[i], p.Pads[len(axes)+i]
		pads[axis], pads[rank+axis] = before, after
		if from[axis] == dynamic || before == Unknown || after == Unknown {
			out[axis] = dynamic
			continue
		}
		out[axis] += before + after
		kept := from[axis] + min(before, 0) + min(after, 0)
		if max(before, after) > maxParam || min(before, after) < -maxParam || kept < 0 ||
			kept == 0 && out[axis] > 0 && p.Mode != 0 {
			return nil, invalid("cannot pad axis %d of %v by %d and %d", axis, from, before, after)
		}
	}
	p.Axes, p.Pads = nil, pads
	return one(out, nil)
}
