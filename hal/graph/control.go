package graph

import (
	"cmp"
	"slices"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// If adds an [op.If]. Each function builds one body, which may use any value from around it,
// and returns its results. If the condition is a constant, only one is called, on b itself.
func (b *Builder) If(condition *Value, then, otherwise func(*Builder) []*Value) []*Value {
	if condition = b.local(condition); !b.verbatim {
		if taken, known := branchTaken(condition); known {
			return []func(*Builder) []*Value{then, otherwise}[taken](b)
		}
	}
	name, shared := b.name, &captures{}
	bodies := []*Builder{b.body(shared), b.body(shared)}
	bodies[0].outputs(then(bodies[0]))
	bodies[1].outputs(otherwise(bodies[1]))
	return b.addControl(Node{Name: name, Op: op.Op{Kind: op.If}, In: []*Value{condition}}, bodies, shared)
}

func branchTaken(condition *Value) (body int, known bool) {
	if t := condition.Const; t != nil && t.DType() == tensor.Bool && t.Len() == 1 {
		return 1 - int(t.Int(0)), true
	}
	return 0, false
}

// LoopBody builds one iteration, and returns the condition for the next, the new carried values
// and then any values to collect. It may use any value from around it.
type LoopBody func(b *Builder, iteration *Value, carried []*Value) []*Value

// Building a body again repeats the loops within it, which would take exponential time. So one
// nest of loops stops tracking the sizes of carried values after exactRebuilds, and is refused
// if their ranks still change after maxRebuilds.
const (
	exactRebuilds = 16
	maxRebuilds   = 128
)

// Loop adds an [op.Loop], and returns the last carried values and then the collected ones. It
// calls build again, with less known of them, while the carried values' shapes change.
func (b *Builder) Loop(limit, condition *Value, carried []*Value, build LoopBody) []*Value {
	n := Node{Name: b.name, Op: op.Op{Kind: op.Loop, Params: op.Params{Count: len(carried)}}}
	for _, v := range append([]*Value{limit, condition}, carried...) {
		n.In = append(n.In, b.local(v))
	}
	types, rebuilds := Types(n.In[2:]), cmp.Or(b.rebuilds, new(int))
	for ; ; *rebuilds++ {
		shared := &captures{}
		body := b.body(shared)
		body.rebuilds = rebuilds
		body.Input("", tensor.TypeOf(tensor.Int64))
		for i := range types {
			if *rebuilds >= exactRebuilds {
				types[i].Shape = slices.Repeat(tensor.Shape{tensor.Dynamic}, len(types[i].Shape))
			}
			body.Input("", types[i])
		}
		inputs := slices.Clone(body.graph.Inputs)
		body.outputs(build(body, inputs[0], inputs[1:]))
		changed := widen(types, body.graph.Results())
		if changed && *rebuilds >= maxRebuilds {
			b.Fail(tensor.ErrUnsupported.Errorf("the ranks of carried values do not settle within the limit of %d passes",
				maxRebuilds))
		}
		if !changed || b.err != nil {
			return b.addControl(n, []*Builder{body}, shared)
		}
	}
}

// widen makes the types of carried values admit a body's results, and reports whether any changed.
func widen(types []tensor.Type, results []*Value) (changed bool) {
	for i := range min(len(types), len(results)-1) {
		next := either(types[i], results[1+i].typ)
		changed = changed || !next.Equal(types[i])
		types[i] = next
	}
	return changed
}

// captures lists the outer values that the bodies of one node use.
type captures struct {
	outer []*Value
	inner map[captured]*Value
	seen  map[*Value]bool
}

type captured struct {
	body  *Builder
	outer *Value
}

func (b *Builder) body(shared *captures) *Builder {
	if b.depth >= MaxDepth {
		b.Fail(tensor.ErrInvalidArgument.Errorf("bodies nest deeper than the limit of %d", MaxDepth))
	}
	return &Builder{shared: b.shared, parent: b, depth: b.depth + 1, captures: shared, rebuilds: b.rebuilds}
}

func (b *Builder) outputs(values []*Value) {
	for _, v := range values {
		b.Output("", v)
	}
}

func (b *Builder) capture(outer *Value) *Value {
	c, key := b.captures, captured{b, outer}
	if c.inner == nil {
		c.inner, c.seen = map[captured]*Value{}, map[*Value]bool{}
	}
	if !c.seen[outer] {
		c.seen[outer], c.outer = true, append(c.outer, outer)
	}
	if c.inner[key] == nil {
		c.inner[key] = &Value{typ: outer.typ, partial: outer.partial, scope: b}
	}
	return c.inner[key]
}

func (b *Builder) addControl(n Node, bodies []*Builder, shared *captures) []*Value {
	n.In = append(n.In, shared.outer...)
	for _, body := range bodies {
		for _, outer := range shared.outer {
			body.graph.Inputs = append(body.graph.Inputs, body.capture(outer))
		}
		n.Bodies = append(n.Bodies, body.prune())
	}
	return b.Add(n)
}

// either returns what is known of a value that has one of two types.
func either(a, b tensor.Type) tensor.Type {
	if a.Unranked || b.Unranked || len(a.Shape) != len(b.Shape) {
		return tensor.Type{DType: a.DType, Unranked: true}
	}
	for axis, size := range b.Shape {
		if a.Shape[axis] != size {
			a.Shape = a.Shape.With(axis, tensor.Dynamic)
		}
	}
	return a
}

func inferControl(n *Node, in []tensor.Type) ([]tensor.Type, error) {
	single := func(t tensor.Type, dtype tensor.DType) bool {
		return t.DType == dtype && (!t.Static() || t.Shape.Len() == 1)
	}
	count := n.Op.Count
	switch {
	case len(n.Late) > 0:
	case n.Op.Kind == op.If && len(n.Bodies) == 2 && len(in) >= 1 && single(in[0], tensor.Bool):
		return inferIf(n.Bodies, in[1:])
	case n.Op.Kind == op.Loop && len(n.Bodies) == 1 && count >= 0 && len(in)-2 >= count &&
		single(in[0], tensor.Int64) && single(in[1], tensor.Bool) &&
		len(n.Bodies[0].Outputs) > count && single(n.Bodies[0].Outputs[0].Value.typ, tensor.Bool):
		return inferLoop(n.Bodies[0], count, in[2:])
	}
	return nil, tensor.ErrInvalidArgument.Errorf("operands %v and %d bodies do not fit it", in, len(n.Bodies))
}

func inferIf(bodies []*Graph, shared []tensor.Type) ([]tensor.Type, error) {
	for _, body := range bodies {
		if err := checkArguments(body, shared); err != nil {
			return nil, err
		}
	}
	then, otherwise := Types(bodies[0].Results()), Types(bodies[1].Results())
	if !slices.EqualFunc(then, otherwise, func(a, b tensor.Type) bool { return a.DType == b.DType }) {
		return nil, tensor.ErrInvalidArgument.Errorf("one branch gives %v and the other %v", then, otherwise)
	}
	for i := range then {
		then[i] = either(then[i], otherwise[i])
	}
	return then, nil
}

func inferLoop(body *Graph, count int, args []tensor.Type) ([]tensor.Type, error) {
	if err := checkArguments(body, append([]tensor.Type{tensor.TypeOf(tensor.Int64)}, args...)); err != nil {
		return nil, err
	}
	out := Types(body.Results())[1:]
	for i, t := range out {
		switch {
		case i < count && !body.Inputs[1+i].typ.Admits(t):
			return nil, tensor.ErrInvalidArgument.Errorf("carried value %d starts as %v and becomes %v", i, args[i], t)
		case i < count:
			out[i] = either(args[i], t)
		case !t.Unranked:
			out[i].Shape = append(tensor.Shape{tensor.Dynamic}, t.Shape...)
		}
		if err := out[i].Check(); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func checkArguments(body *Graph, args []tensor.Type) error {
	if want := Types(body.Inputs); !slices.EqualFunc(want, args, tensor.Type.Admits) {
		return tensor.ErrInvalidArgument.Errorf("a body takes %v, and is given %v", want, args)
	}
	return nil
}
