package op

import (
	"errors"
	"math"
	"slices"

	"github.com/gohal/gohal/hal/tensor"
)

// Resize resamples Axes (by default all) to the sizes Shape, or by the factors Scales, rounding
// sizes down; given both, Scales only places the samples. It takes the nearest element or, with
// Mode [ResizeLinear] on floats, interpolates along each axis. [Params.Samples] says exactly
// where. Coordinates default to (i+½)/scale - ½, and Rounding to the nearest with halves down.
var Resize = &Kind{
	Name: "Resize", MinInputs: 1, MaxInputs: 1, DTypes: tensor.All,
	Params: []Param{ParamAxes, ParamShape, ParamScales, ParamMode, ParamCoordinates, ParamRounding},
	Results: func(p *Params, in []tensor.Type) ([]tensor.DType, error) {
		if p.Mode == ResizeLinear && !tensor.Floats.Has(in[0].DType) {
			return nil, invalid("linear Resize is not defined for %v", in[0].DType)
		}
		return []tensor.DType{in[0].DType}, errors.Join(
			checkMode(ParamMode, p.Mode, ResizeLinear),
			checkMode(ParamCoordinates, p.Coordinates, Asymmetric, AlignCorners, HalfPixelOrZero, HalfPixelSymmetric),
			checkMode(ParamRounding, p.Rounding, RoundHalfUp, RoundDown, RoundUp))
	},
	Shapes: resizeShape,
}

func resizeShape(p *Params, in []tensor.Type) (_ []tensor.Shape, err error) {
	from := in[0].Shape
	if anyUnknown(p.Axes) {
		return one(unknownShape(len(from)), nil)
	}
	if p.Axes, err = normalAxes(p.Axes, len(from)); err != nil {
		return nil, err
	}
	misfit := func() error { return invalid("sizes %v and scales %v do not fit %v", p.Shape, p.Scales, from) }
	n, sizes, scales := len(p.Axes), len(p.Shape), len(p.Scales)
	if max(sizes, scales) != n || sizes != 0 && sizes != n || scales != 0 && scales != n ||
		slices.ContainsFunc(p.Scales, func(s float64) bool { return s <= 0 || s > maxWindowParam }) {
		return nil, misfit()
	}
	out := slices.Clone(from)
	for i, axis := range p.Axes {
		switch {
		case sizes > 0:
			if out[axis], err = sizeOf(p.Shape[i]); err != nil || from[axis] == 0 && out[axis] > 0 {
				return nil, misfit()
			}
		case from[axis] == dynamic || math.IsNaN(p.Scales[i]):
			out[axis] = dynamic
		default:
			// In float32, where exporters work out the factors: 10 * 0.7 must give 7.
			out[axis] = int(float32(float64(from[axis]) * p.Scales[i]))
		}
	}
	return one(out, nil)
}

// Sample is one result position of a [Resize] along an axis: the element at Low, moved by Weight
// towards the one at High. Where Weight is zero, High is Low and the element is just copied.
type Sample struct {
	Low, High int
	Weight    float64
}

// Samples returns where a [Resize] in normal form reads, on an axis that goes from in elements to out.
func (p *Params) Samples(axis, in, out int) []Sample {
	samples := make([]Sample, out)
	entry := slices.Index(p.Axes, axis)
	for i := range samples {
		at := float64(i)
		if entry >= 0 {
			at = min(max(p.coordinate(entry, at, float64(in), float64(out)), 0), float64(in-1))
		}
		if p.Mode != ResizeLinear {
			at = p.nearest(at)
		}
		samples[i] = Sample{Low: int(at), High: int(math.Ceil(at)), Weight: at - math.Floor(at)}
	}
	return samples
}

func (p *Params) coordinate(entry int, i, in, out float64) float64 {
	// The scale stays a fraction, so that positions which are whole come out whole.
	over, under := out, in
	if len(p.Scales) > 0 {
		over, under = p.Scales[entry], 1
	}
	switch halfPixel := (i+0.5)*under/over - 0.5; {
	case p.Coordinates == Asymmetric:
		return i * under / over
	case out == 1 && (p.Coordinates == AlignCorners || p.Coordinates == HalfPixelOrZero):
		return 0
	case p.Coordinates == AlignCorners:
		return i * (in - 1) / (max(float64(float32(in*over/under)), out) - 1)
	case p.Coordinates == HalfPixelSymmetric:
		return halfPixel + (in-out*under/over)/2
	default:
		return halfPixel
	}
}

func (p *Params) nearest(at float64) float64 {
	switch p.Rounding {
	case RoundDown:
		return math.Floor(at)
	case RoundUp:
		return math.Ceil(at)
	case RoundHalfUp:
		return math.Floor(at + 0.5)
	}
	return math.Ceil(at - 0.5)
}
