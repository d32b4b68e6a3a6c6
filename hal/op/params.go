package op

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/gohal/gohal/hal/tensor"
)

// Params holds the parameters of every operator; each operator's comment says which it takes
// and what they mean. One flat set keeps encoding, late binding and kernels free of type
// switches. Its slices are shared, so never change one in place.
type Params struct {
	Axis        int
	Axes        []int
	KeepDims    bool
	Shape       []int
	Inherit     bool
	Starts      []int
	Ends        []int
	Strides     []int
	Window      []int
	Dilations   []int
	Pads        []int // those before each axis, then those after each
	OutputPads  []int
	Padding     Mode
	Groups      int
	Ceil        bool
	CountPads   bool
	To          tensor.DType
	Alpha       float64
	Beta        float64
	Gamma       float64
	Epsilon     float64
	Bits        uint64
	Mode        Mode
	Coordinates Mode
	Rounding    Mode
	Scales      []float64
	Count       int
	Reverse     bool
	Exclusive   bool
	Seed        uint64
	Offset      uint64
	Chain       []Step
}

// Param names a field of [Params]. The numbers are part of the wire protocol: add at the end.
type Param uint8

// The fields of [Params], in order.
const (
	ParamAxis Param = iota + 1
	ParamAxes
	ParamKeepDims
	ParamShape
	ParamInherit
	ParamStarts
	ParamEnds
	ParamStrides
	ParamWindow
	ParamDilations
	ParamPads
	ParamOutputPads
	ParamPadding
	ParamGroups
	ParamCeil
	ParamCountPads
	ParamTo
	ParamAlpha
	ParamBeta
	ParamGamma
	ParamEpsilon
	ParamBits
	ParamMode
	ParamCoordinates
	ParamRounding
	ParamScales
	ParamCount
	ParamReverse
	ParamExclusive
	ParamSeed
	ParamOffset
	ParamChain

	firstParam, lastParam = ParamAxis, ParamChain
)

// AllParams returns every parameter.
func AllParams() []Param {
	var params []Param
	for param := firstParam; param <= lastParam; param++ {
		params = append(params, param)
	}
	return params
}

func (p Param) String() string {
	if p < firstParam || p > lastParam {
		return fmt.Sprintf("param(%d)", uint8(p))
	}
	return reflect.TypeFor[Params]().Field(int(p - firstParam)).Name
}

// Field returns a pointer to a parameter, or nil if there is none of that number. It is one of
// *int, *[]int, *bool, *float64, *[]float64, *uint64, *Mode, *tensor.DType and *[]Step.
func (p *Params) Field(param Param) any {
	if param < firstParam || param > lastParam {
		return nil
	}
	return p.field(param).Addr().Interface()
}

// IsSet reports whether a parameter differs from its zero value.
func (p *Params) IsSet(param Param) bool {
	field := p.field(param)
	if field.Kind() == reflect.Slice {
		return field.Len() > 0
	}
	return !field.IsZero()
}

func (p *Params) field(param Param) reflect.Value {
	return reflect.ValueOf(p).Elem().Field(int(param - firstParam))
}

// Unknown stands, while a graph is built, for an integer parameter that a run will supply. For
// a floating-point one it is NaN.
const Unknown = math.MinInt + 1<<20

// SetFrom gives a numeric parameter the elements of a tensor: how a graph computes the shape of
// a Reshape or the bounds of a Slice.
func (p *Params) SetFrom(param Param, value *tensor.Tensor) error {
	switch field := p.Field(param).(type) {
	case *[]int:
		if *field = value.Ints(); !slices.Contains(*field, Unknown) {
			return nil
		}
	case *[]float64:
		if *field = value.Floats(); !slices.ContainsFunc(*field, math.IsNaN) {
			return nil
		}
	case *int:
		if value.Len() == 1 && value.Int(0) != Unknown {
			*field = int(value.Int(0))
			return nil
		}
	case *float64:
		if value.Len() == 1 {
			*field = value.Float(0)
			return nil
		}
	}
	return invalid("parameter %v cannot be set from this %v", param, value.Type())
}

// Mode selects a variant of an operator; zero is always its default. The numbers are part of
// the wire protocol: add at the end.
type Mode uint8

// The modes, by the parameter that takes them.
const (
	PadSameUpper Mode = iota + 1 // Padding: ceil(size/stride) results; an odd pad goes after
	PadSameLower                 // Padding: the same, but it goes before

	PadReflect // Mode of Pad: mirror about the edge element
	PadEdge    // Mode of Pad: repeat the edge element
	PadWrap    // Mode of Pad: continue from the other side

	ScatterAdd // Mode of ScatterElements
	ScatterMul // Mode of ScatterElements
	ScatterMax // Mode of ScatterElements
	ScatterMin // Mode of ScatterElements

	GeluTanh     // Mode of Gelu: the approximation by tanh
	ResizeLinear // Mode of Resize

	Asymmetric         // Coordinates: i/scale
	AlignCorners       // Coordinates: i*(in-1)/(in*scale-1)
	HalfPixelOrZero    // Coordinates: the default, but 0 on an axis with one result
	HalfPixelSymmetric // Coordinates: the default, centred when in*scale is not whole

	RoundHalfUp // Rounding
	RoundDown   // Rounding
	RoundUp     // Rounding

	endOfModes
)

// Known reports whether this version defines the mode.
func (m Mode) Known() bool { return m < endOfModes }
