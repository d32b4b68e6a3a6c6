package op

import (
	"slices"

	"github.com/gohal/gohal/hal/tensor"
)

// Reductions over Axes, or over all axes if none is given; in normal form they ascend. KeepDims
// leaves them with size 1. Over no elements the result is the identity: 0, 1, the type's lowest
// value or its highest (infinite for floats); the mean is NaN. A NaN spreads to the result.
var (
	ReduceSum  = reduction("ReduceSum", tensor.Numbers)
	ReduceProd = reduction("ReduceProd", tensor.Numbers)
	ReduceMax  = reduction("ReduceMax", tensor.All)
	ReduceMin  = reduction("ReduceMin", tensor.All)
	ReduceMean = reduction("ReduceMean", tensor.Floats)
)

// ArgMax and ArgMin give the int64 position of the extreme along Axis, which KeepDims leaves with
// size 1: the first, or with Reverse the last. For both, NaN is more extreme than any number.
var (
	ArgMax = position("ArgMax")
	ArgMin = position("ArgMin")
)

// CumSum and CumProd accumulate along Axis: from the end with Reverse, and with Exclusive
// leaving each element out of its own result.
var (
	CumSum  = cumulative("CumSum")
	CumProd = cumulative("CumProd")
)

// TopK returns the Count largest elements along Axis, or with Reverse the smallest, in order, and
// their int64 positions. Equal elements keep their order. NaN is larger than any number.
var TopK = &Kind{
	Name: "TopK", MinInputs: 1, MaxInputs: 1, DTypes: tensor.Numbers,
	Params: []Param{ParamAxis, ParamCount, ParamReverse},
	Results: func(_ *Params, in []tensor.Type) ([]tensor.DType, error) {
		return []tensor.DType{in[0].DType, tensor.Int64}, nil
	},
	Shapes: alongAxis(func(p *Params, in []tensor.Type) ([]tensor.Shape, error) {
		count, err := sizeOf(p.Count)
		if size := in[0].Shape[p.Axis]; err != nil || size != dynamic && count > size {
			return nil, invalid("cannot take %d elements along axis %d of %v", p.Count, p.Axis, in[0].Shape)
		}
		shape := in[0].Shape.With(p.Axis, count)
		return []tensor.Shape{shape, shape}, nil
	}),
}

// NonMaxSuppression (boxes [B,N,4], scores [B,C,N], overlap, threshold) picks, for each batch
// and class, boxes that score above the scalar threshold, best first (the earlier of equals),
// and skips one whose intersection over union with a picked box exceeds the scalar overlap. A
// box is two opposite corners, (y, x, y, x). The result, int64 [B,C,min(Count,N)], holds the
// picked boxes' numbers and then -1.
var NonMaxSuppression = &Kind{
	Name: "NonMaxSuppression", MinInputs: 4, MaxInputs: 4, DTypes: tensor.SetOf(tensor.Float32),
	Params: []Param{ParamCount}, Results: resultOf(tensor.Int64),
	Shapes: func(p *Params, in []tensor.Type) ([]tensor.Shape, error) {
		boxes, scores := in[0].Shape, in[1].Shape
		if len(scores) != 3 || !slices.EqualFunc(boxes, []int{scores[0], scores[2], 4}, agree) ||
			len(in[2].Shape)+len(in[3].Shape) != 0 {
			return nil, invalid("want boxes [B,N,4], scores [B,C,N] and two scalars, not %v", in)
		}
		count, err := sizeOf(p.Count)
		return one(tensor.Shape{scores[0], scores[1], min(count, scores[2])}, err)
	},
}

func reductionKinds() []*Kind {
	return []*Kind{
		ReduceSum, ReduceProd, ReduceMax, ReduceMin, ReduceMean, ArgMax, ArgMin, CumSum, CumProd, TopK,
		NonMaxSuppression,
	}
}

func reduction(name string, dtypes tensor.DTypeSet) *Kind {
	return &Kind{
		Name: name, MinInputs: 1, MaxInputs: 1, DTypes: dtypes, Params: []Param{ParamAxes, ParamKeepDims},
		Shapes: func(p *Params, in []tensor.Type) (_ []tensor.Shape, err error) {
			rank := len(in[0].Shape)
			if anyUnknown(p.Axes) {
				if !p.KeepDims {
					rank = max(rank-len(p.Axes), 0)
				}
				return one(unknownShape(rank), nil)
			}
			if p.Axes, err = normalAxes(p.Axes, rank); err != nil {
				return nil, err
			}
			slices.Sort(p.Axes)
			return one(reduced(in[0].Shape, p.Axes, p.KeepDims), nil)
		},
	}
}

func reduced(from tensor.Shape, axes []int, keep bool) tensor.Shape {
	out := make(tensor.Shape, 0, len(from))
	for axis, size := range from {
		if !slices.Contains(axes, axis) {
			out = append(out, size)
		} else if keep {
			out = append(out, 1)
		}
	}
	return out
}

func position(name string) *Kind {
	return &Kind{
		Name: name, MinInputs: 1, MaxInputs: 1, DTypes: tensor.Numbers, Results: resultOf(tensor.Int64),
		Params: []Param{ParamAxis, ParamKeepDims, ParamReverse},
		Shapes: alongAxis(func(p *Params, in []tensor.Type) ([]tensor.Shape, error) {
			if in[0].Shape[p.Axis] == 0 {
				return nil, invalid("axis %d of %v is empty", p.Axis, in[0].Shape)
			}
			return one(reduced(in[0].Shape, []int{p.Axis}, p.KeepDims), nil)
		}),
	}
}

func cumulative(name string) *Kind {
	return &Kind{
		Name: name, MinInputs: 1, MaxInputs: 1, DTypes: tensor.Numbers,
		Params: []Param{ParamAxis, ParamReverse, ParamExclusive},
		Shapes: func(p *Params, in []tensor.Type) (_ []tensor.Shape, err error) {
			if p.Axis != Unknown {
				p.Axis, err = normalAxis(p.Axis, len(in[0].Shape))
			}
			return one(in[0].Shape, err)
		},
	}
}
