package graph

import (
	"math"
	"slices"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// infer checks a node and returns what is known of its results before a run.
func infer(n *Node) ([]tensor.Type, error) {
	if err := n.Op.Validate(); err != nil {
		return nil, err
	}
	kind, in := n.Op.Kind, Types(n.In)
	switch {
	case kind == op.If || kind == op.Loop:
		return inferControl(n, in)
	case len(n.Bodies) > 0:
		return nil, tensor.ErrInvalidArgument.Errorf("%v takes no bodies", kind)
	case kind.Opaque():
		return declared(n)
	case kind == op.ShapeOf && len(in) == 1 && in[0].Unranked:
		return []tensor.Type{tensor.TypeOf(tensor.Int64, tensor.Dynamic)}, nil
	}
	if kind == op.Reshape && len(in) == 1 && in[0].Unranked {
		// The parameters alone give the result's rank, so any operand with enough axes will do.
		in[0] = tensor.TypeOf(in[0].DType, slices.Repeat([]int{tensor.Dynamic}, tensor.MaxRank+1)...)
	}
	if len(n.Late) == 0 {
		return n.Op.Infer(in)
	}
	// The node keeps its parameters as given: their normal form may depend on the late ones.
	o, ranked := n.Op, true
	for _, late := range n.Late {
		if !slices.Contains(kind.Params, late.Param) {
			return nil, tensor.ErrInvalidArgument.Errorf("%v takes no parameter %v", kind, late.Param)
		}
		known, err := guess(&o.Params, late)
		if err != nil {
			return nil, err
		}
		ranked = ranked && known
	}
	if ranked {
		return o.Infer(in)
	}
	return inferUnranked(&o, in)
}

func declared(n *Node) ([]tensor.Type, error) {
	if len(n.Out) == 0 {
		return nil, tensor.ErrInvalidArgument.Errorf("the results of an opaque operator must be declared")
	}
	types := Types(n.Out)
	for _, t := range types {
		if err := t.Check(); err != nil {
			return nil, err
		}
	}
	return types, nil
}

// guess sets a late parameter to what is known of it, and reports whether that includes its length.
func guess(p *op.Params, late Late) (bool, error) {
	t := late.Value.typ
	sized := t.Static() && t.Shape.Len() <= maxPartial
	switch field := p.Field(late.Param).(type) {
	case *int:
		*field = op.Unknown
		return true, nil
	case *float64:
		*field = 0
		return true, nil
	case *[]int:
		if sized {
			*field = late.Value.elements()
		}
	case *[]float64:
		if sized {
			*field = slices.Repeat([]float64{math.NaN()}, t.Shape.Len())
		}
	default:
		return false, tensor.ErrInvalidArgument.Errorf("parameter %v cannot be late", late.Param)
	}
	return sized, nil
}

// inferUnranked returns only the element types of the results.
func inferUnranked(o *op.Op, in []tensor.Type) ([]tensor.Type, error) {
	kind := *o.Kind
	kind.Shapes = func(*op.Params, []tensor.Type) ([]tensor.Shape, error) { return nil, nil }
	o.Kind = &kind
	return o.Infer(in)
}
