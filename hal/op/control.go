package op

import "github.com/gohal/gohal/hal/tensor"

// ShapeOf returns the sizes of its operand's axes, as an int64 vector.
var ShapeOf = &Kind{
	Name: "ShapeOf", Class: Control, MinInputs: 1, MaxInputs: 1, DTypes: tensor.All, Results: resultOf(tensor.Int64),
	Shapes: func(_ *Params, in []tensor.Type) ([]tensor.Shape, error) {
		return one(tensor.Shape{len(in[0].Shape)}, nil)
	},
}

// If (condition, shared...) runs the first of its node's two bodies if the one-element bool
// condition holds, and else the second. Each body takes the shared values, and gives the results.
var If = control("If", tensor.Bool, 1)

// Loop (limit, condition, carried..., shared...) runs its node's body while the one-element bool
// condition holds, at most limit times (a one-element int64). Count is the number of carried
// values, whose shapes may change. The body takes (iteration, carried..., shared...), where
// iteration is an int64 scalar, and gives (condition, carried..., collected...). The results are
// the last carried values, then each collected value stacked along a new first axis; after no
// iteration, the sizes of those that the body does not declare are 0.
var Loop = control("Loop", tensor.Int64, 2, ParamCount)

func control(name string, first tensor.DType, inputs int, params ...Param) *Kind {
	return &Kind{
		Name: name, Class: Control, MinInputs: inputs, MaxInputs: Variadic, DTypes: tensor.SetOf(first), Params: params,
		Results: func(*Params, []tensor.Type) ([]tensor.DType, error) {
			return nil, invalid("%s needs bodies, and exists only in a graph", name)
		},
	}
}
