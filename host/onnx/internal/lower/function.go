package lower

import (
	"cmp"
	"slices"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/host/onnx/internal/pb"
)

// maxCallDepth bounds functions within functions, and so stops recursion.
const maxCallDepth = 64

// call is one use of a model-local function, which is expanded in place.
type call struct {
	name       string
	attributes map[string]*pb.Attribute
}

func (n *node) callFunction(f *pb.Function) []value {
	source := n.source
	c := &call{name: n.name[max(len(n.name)-2*maxNameLength, 0):], attributes: n.callAttributes(f)}
	inner := &scope{
		importer: n.importer, builder: n.builder, names: map[string]binding{}, call: c,
		opset: cmp.Or(f.Opsets[""], n.opset),
	}
	switch {
	case inner.opset > MaxOpset:
		panic(unsupported("the function has opset %d, and the newest supported is %d", inner.opset, MaxOpset))
	case len(source.Inputs) > len(f.Inputs) || len(source.Outputs) > len(f.Outputs):
		panic(invalid("the function has %d inputs and %d outputs", len(f.Inputs), len(f.Outputs)))
	}
	n.work += len(f.Inputs) + len(f.Attributes) + len(f.Defaults)
	for i, name := range f.Inputs {
		if inner.names[name] = (binding{absent: true}); i < len(source.Inputs) {
			inner.names[name] = n.find(source.Inputs[i])
		}
	}
	return inner.run(f.Nodes, f.Outputs[:len(source.Outputs)])
}

func (n *node) callAttributes(f *pb.Function) map[string]*pb.Attribute {
	attributes := map[string]*pb.Attribute{}
	for _, name := range f.Attributes {
		attributes[name] = nil
	}
	for _, a := range f.Defaults {
		attributes[a.Name] = a
	}
	for _, a := range slices.Backward(n.source.Attributes) {
		fallback, known := attributes[a.Name]
		if !known {
			panic(unsupported("attribute %s is not understood", quote(a.Name)))
		}
		attributes[a.Name] = cmp.Or(n.resolve(a), fallback)
	}
	return attributes
}

// resolve follows a reference to an attribute of the calling node. It gives nil if that is not set.
func (s *scope) resolve(a *pb.Attribute) *pb.Attribute {
	switch {
	case a.Ref == "":
		return a
	case s.call == nil:
		panic(invalid("attribute %s refers to another outside a function", quote(a.Name)))
	}
	given := s.call.attributes[a.Ref]
	if given != nil && given.Graph != nil {
		panic(unsupported("a graph as a function's attribute"))
	}
	return given
}

// expansion counts the nodes that a model has with its functions in place, without lowering any.
type expansion struct {
	functions map[pb.OperatorID]*pb.Function
	measured  map[*pb.Function]extent
}

type extent struct{ nodes, calls int } // calls within calls

// measure returns the extent of nodes that lie inside some calls already.
func (e expansion) measure(nodes []*pb.Node, outer int) (total extent) {
	add := func(part extent) {
		total = extent{total.nodes + part.nodes, max(total.calls, part.calls)}
	}
	for _, n := range nodes {
		for _, a := range n.Attributes {
			if a.Graph != nil {
				add(e.measure(a.Graph.Nodes, outer))
			}
		}
		if add(extent{nodes: 1}); e.functions[n.Op] != nil {
			add(e.measureCall(e.functions[n.Op], outer))
		}
		if total.nodes > graph.MaxNodes {
			panic(tooManyNodes())
		}
	}
	return total
}

func (e expansion) measureCall(f *pb.Function, outer int) extent {
	inner, done := e.measured[f]
	if !done && outer < maxCallDepth {
		inner = e.measure(f.Nodes, outer+1)
		e.measured[f] = inner
	}
	if inner.calls++; outer+inner.calls > maxCallDepth {
		panic(invalid("functions call each other deeper than the limit of %d", maxCallDepth))
	}
	return inner
}

func tooManyNodes() failure {
	return invalid("with its functions and bodies expanded, the model is past the limit of %d nodes", graph.MaxNodes)
}
