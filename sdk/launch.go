package sdk

import (
	"context"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

var errNoOperator = hal.ErrInvalidArgument.Errorf("no operator is given")

func (s *stream) Launch(o *op.Op, in, out []hal.View) error {
	if o == nil || o.Kind == nil {
		return errNoOperator
	}
	return s.enqueue(func() error {
		var v invocation
		err := s.useViews(&v, in, out)
		if err == nil {
			err = s.launch(o, &v)
		}
		if err != nil {
			return tensor.AtNode(err, o.Kind.Name)
		}
		return nil
	})
}

// launch runs an operator as a graph of one node, so that it is checked, decomposed and laid out
// like any other. That is done once for each set of parameters and layouts.
func (s *stream) launch(o *op.Op, v *invocation) (err error) {
	v.ctx = context.Background()
	s.key = v.appendKey(appendOp(append(s.key[:0], 0), o))
	first := s.stages.get(s.key)
	if first == nil {
		if first, err = s.bindLaunch(o, v); err != nil {
			return err
		}
		s.stages.put(s.key, first)
	}
	return s.execute(v, first)
}

func (s *stream) bindLaunch(o *op.Op, v *invocation) (*stage, error) {
	if o.Kind.Class == op.Control && o.Kind != op.ShapeOf {
		return nil, hal.ErrInvalidArgument.Errorf("it exists only in a graph")
	}
	own := new(copier).op(o)
	var err error
	if own.Kind, err = s.catalog.resolve(o.Kind); err != nil {
		return nil, err
	}
	if slices.Contains(v.aliases, overlapping) || own.Kind.Class != op.Elementwise && slices.Contains(v.aliases, identical) {
		return nil, hal.ErrInvalidArgument.Errorf("a result overlaps an operand")
	}
	g, err := oneNodeGraph(own, typesOf(v.in), typesOf(v.out))
	if err != nil {
		return nil, err
	}
	p, err := s.compile(v.ctx, g)
	if err != nil {
		return nil, err
	}
	var first *stage
	if err = s.load(p); err == nil {
		first, err = s.bind(p, startBinding(p.routine, v.in, v.out, v.aliases))
	}
	if err != nil {
		p.resources.release()
		return nil, err
	}
	first.ownsProgram = true
	return first, nil
}

func typesOf(tensors []Tensor) []tensor.Type {
	types := make([]tensor.Type, len(tensors))
	for i, t := range tensors {
		types[i] = tensor.TypeOf(t.DType, slices.Clone(t.Shape)...)
	}
	return types
}

// oneNodeGraph checks that the results have the types out, unless that is nil.
func oneNodeGraph(o op.Op, in, out []tensor.Type) (*graph.Graph, error) {
	b := graph.NewVerbatimBuilder()
	results := b.Add(graph.Node{Op: o, In: addInputs(b, in)})
	for _, v := range results {
		b.Output("", v)
	}
	if got := graph.Types(results); out != nil && !slices.EqualFunc(got, out, tensor.Type.Equal) {
		b.Fail(hal.ErrInvalidArgument.Errorf("it gives %v, which is to be stored in %v", got, out))
	}
	return b.Graph()
}

// useViews gives an invocation its operands and results, and works out how they overlap.
func (s *stream) useViews(v *invocation, in, out []hal.View) error {
	for _, views := range [][]hal.View{in, out} {
		for i := range views {
			t, err := s.useView(&views[i])
			if err != nil {
				return err
			}
			s.tensors = append(s.tensors, t)
		}
	}
	s.aliases = s.aliases[:0]
	for i := range out {
		clash := s.tensors[len(in)+i].Strides != nil && out[i].SelfOverlapping()
		for j := range i {
			clash = clash || aliasOf(&out[i], &out[j]) != apart
		}
		if clash {
			return hal.ErrInvalidArgument.Errorf("result %d, %v, overlaps itself or another", i, out[i].Layout)
		}
		for j := range in {
			s.aliases = append(s.aliases, aliasOf(&out[i], &in[j]))
		}
	}
	v.in, v.out, v.aliases = s.tensors[:len(in)], s.tensors[len(in):], s.aliases
	return nil
}

func aliasOf(a, b *hal.View) alias {
	switch {
	case a.Buffer != b.Buffer || !a.Overlaps(b.Layout):
		return apart
	case a.Equal(b.Layout):
		return identical
	}
	return overlapping
}
