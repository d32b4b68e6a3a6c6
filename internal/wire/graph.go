package wire

import (
	"google.golang.org/protobuf/proto"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/internal/wire/command"
	"github.com/gohal/gohal/internal/wire/pb"
)

// graphToProto encodes g, whose constants are numbered as in the list.
func graphToProto(g *graph.Graph, constants []*hal.Tensor) (*pb.Graph, error) {
	numbers := make(constantNumbers, len(constants))
	for i, t := range constants {
		numbers[t] = int64(-1 - i)
	}
	return numbers.graph(g)
}

type constantNumbers map[*hal.Tensor]int64

func (c constantNumbers) graph(g *graph.Graph) (*pb.Graph, error) {
	p, numbers := &pb.Graph{}, map[*graph.Value]int64{}
	var stray error
	number := func(v *graph.Value) int64 {
		if v.Const != nil {
			return c[v.Const]
		}
		n, ok := numbers[v]
		if !ok {
			stray = invalid("the graph reads a value before it is made")
		}
		return n
	}
	for _, v := range g.Inputs {
		numbers[v] = int64(len(numbers))
		dims := convert(v.Dims, func(s string) []byte { return []byte(s) })
		p.Inputs = append(p.Inputs, &pb.Input{Name: []byte(v.Name), Type: typeToProto(v.Type()), Dims: dims})
	}
	for _, n := range g.Nodes {
		node, err := c.node(n, number)
		if err != nil {
			return nil, tensor.AtNode(err, n.String())
		}
		for _, v := range n.Out {
			numbers[v] = int64(len(numbers))
		}
		p.Nodes = append(p.Nodes, node)
	}
	for _, out := range g.Outputs {
		p.Outputs = append(p.Outputs, &pb.Output{Name: []byte(out.Name), Value: number(out.Value)})
	}
	return p, stray
}

func (c constantNumbers) node(n *graph.Node, number func(*graph.Value) int64) (p *pb.Node, err error) {
	p = &pb.Node{Name: []byte(n.Name), Inputs: convert(n.In, number), Outputs: convert(graph.Types(n.Out), typeToProto)}
	for _, late := range n.Late {
		p.Late = append(p.Late, &pb.Late{Param: uint32(late.Param), Value: number(late.Value)})
	}
	if p.Op, err = command.AppendOp(nil, &n.Op); err != nil {
		return nil, err
	}
	p.Bodies, err = tryConvert(n.Bodies, c.graph)
	return p, err
}

// graphFromProto decodes an untrusted graph. The builder checks each node and infers its results
// anew, so that the types in the message count only for operators that it does not know.
func graphFromProto(p *pb.Graph, constants []*hal.Tensor) (*graph.Graph, error) {
	d := &graphDecoder{constants: convert(constants, graph.Constant)}
	return d.graph(p, 0)
}

type graphDecoder struct {
	constants []*graph.Value
	nodes     int
}

// scope is the values of one graph or body, so far.
type scope struct{ constants, values []*graph.Value }

func (s *scope) value(n int64) (*graph.Value, error) {
	switch {
	case n >= 0 && n < int64(len(s.values)):
		return s.values[n], nil
	case n < 0 && -1-n < int64(len(s.constants)):
		return s.constants[-1-n], nil
	}
	return nil, invalid("the graph has no value %d at this point", n)
}

func (d *graphDecoder) graph(p *pb.Graph, depth int) (*graph.Graph, error) {
	if d.nodes += len(p.GetNodes()); d.nodes > graph.MaxNodes || depth > graph.MaxDepth {
		return nil, invalid("the graph is past the limit of %d nodes or %d levels", graph.MaxNodes, graph.MaxDepth)
	}
	if err := checkKnown(p); err != nil {
		return nil, err
	}
	b, s := graph.NewVerbatimBuilder(), &scope{constants: d.constants}
	for _, in := range p.GetInputs() {
		t, err := typeFromProto(in.GetType())
		if err != nil {
			return nil, err
		}
		dims := convert(in.GetDims(), func(b []byte) string { return string(b) })
		s.values = append(s.values, b.Input(string(in.GetName()), t, dims...))
	}
	for _, node := range p.GetNodes() {
		if err := d.add(b, s, node, depth); err != nil {
			return nil, tensor.AtNode(err, cleanName(string(node.GetName())))
		}
	}
	for _, out := range p.GetOutputs() {
		v, err := s.value(out.GetValue())
		if err != nil {
			return nil, err
		}
		b.Output(string(out.GetName()), v)
	}
	return b.Graph()
}

func (d *graphDecoder) add(b *graph.Builder, s *scope, p *pb.Node, depth int) error {
	n, err := nodeFromProto(p, s)
	if err != nil {
		return err
	}
	n.Bodies, err = tryConvert(p.GetBodies(), func(body *pb.Graph) (*graph.Graph, error) { return d.graph(body, depth+1) })
	if err != nil {
		return err
	}
	out := b.Add(n)
	if b.Err() == nil && len(out) != len(n.Out) {
		return invalid("%v has %d results, not %d", n.Op.Kind, len(out), len(n.Out))
	}
	s.values = append(s.values, out...)
	return b.Err()
}

func nodeFromProto(p *pb.Node, s *scope) (n graph.Node, err error) {
	n.Name = string(p.GetName())
	if n.Op, err = command.DecodeOp(p.GetOp()); err != nil {
		return n, err
	}
	if n.In, err = tryConvert(p.GetInputs(), s.value); err != nil {
		return n, err
	}
	n.Late, err = tryConvert(p.GetLate(), func(p *pb.Late) (late graph.Late, err error) {
		if late.Param, err = paramFromProto(p.GetParam()); err == nil {
			late.Value, err = s.value(p.GetValue())
		}
		return late, err
	})
	if err != nil {
		return n, err
	}
	types, err := tryConvert(p.GetOutputs(), typeFromProto)
	if err != nil {
		return n, err
	}
	n.Out = graph.Declare(types...)
	return n, checkKnown(p)
}

// checkKnown refuses a message with fields from a later version, which may change its meaning.
func checkKnown(m proto.Message) error {
	if r := m.ProtoReflect(); len(r.GetUnknown()) > 0 {
		return command.Unknown("a field of a %s", r.Descriptor().Name())
	}
	return nil
}
