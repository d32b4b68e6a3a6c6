package lower

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host/onnx/internal/pb"
)

// Work is counted in the names and attributes that are met.
const (
	nodeWork     = 8
	bytesPerWork = 256
	maxWork      = 2 * nodeWork * graph.MaxNodes
)

// scope holds the names of one graph, body or call of a function.
type scope struct {
	*importer
	builder
	parent *scope // whose names are visible too; nil in a function
	names  map[string]binding
	opset  int
	call   *call // the function that this is part of, if any
}

// binding is what a name stands for. The zero binding marks the output of a node that failed.
type binding struct {
	value  value
	stored *pb.Tensor // an initializer, which is loaded when it is first used
	absent bool       // a function's optional input that the caller left out
}

func (s *scope) declare(g *pb.Graph) {
	s.work += len(g.Initializers) + len(g.Inputs) + len(g.Outputs)
	for _, t := range g.Initializers {
		s.names[t.Name] = binding{stored: t}
	}
}

func (s *scope) find(name string) binding {
	if name == "" {
		return binding{absent: true}
	}
	for at := s; at != nil; at = at.parent {
		if found, ok := at.names[name]; ok {
			return found
		}
	}
	panic(invalid("no input, initializer or earlier node gives %s", quote(name)))
}

// optional returns the value of a name, or nil for an input that is left out.
func (s *scope) optional(name string) value {
	found := s.find(name)
	switch {
	case found.stored != nil:
		return s.constant(found.stored)
	case found.value == nil && !found.absent:
		panic(failure{errUpstream})
	}
	return found.value
}

func (s *scope) lookup(name string) value {
	v := s.optional(name)
	if v == nil {
		panic(invalid("the value %s is left out", quote(name)))
	}
	return v
}

// attempt runs f, and records its failure.
func (s *scope) attempt(at place, f func()) (ok bool) {
	if s.halted {
		return false
	}
	err := cmp.Or(try(f), s.TakeErr())
	if err != nil && !errors.Is(err, errUpstream) {
		cause := tensor.AsError(err)
		s.problems = append(s.problems, problem{at, cause.Code, fmt.Sprintf("%.*s", maxReasonLength, cause.Message)})
	}
	return err == nil
}

func (s *scope) lowerNodes(nodes []*pb.Node) {
	for _, source := range nodes {
		n := &node{scope: s, source: source, name: s.nameOf(source)}
		var out []value
		if !s.attempt(n.place(), func() { out = n.lower() }) {
			s.survey(source)
		}
		if s.halted {
			return
		}
		for i, name := range source.Outputs {
			if s.names[name] = (binding{}); i < len(out) {
				s.names[name] = binding{value: out[i]}
			}
		}
	}
}

// nameOf returns the node's name, or else that of its first output.
func (s *scope) nameOf(source *pb.Node) string {
	name := source.Name
	if name == "" && len(source.Outputs) > 0 {
		name = source.Outputs[0]
	}
	if s.call != nil {
		return s.call.name + "/" + name[:min(len(name), maxNameLength)]
	}
	return name
}

// survey records what is unsupported in the bodies or the function of a node that was not
// lowered, as far as names tell.
func (s *scope) survey(source *pb.Node) {
	var inner []*pb.Node
	for _, a := range source.Attributes {
		if a.Graph != nil {
			inner = append(inner, a.Graph.Nodes...)
		}
	}
	if f := s.functions[source.Op]; f != nil && !s.surveyed[f] {
		s.surveyed[f], inner = true, append(inner, f.Nodes...)
	}
	for _, source := range inner {
		n := &node{scope: s, source: source, name: s.nameOf(source)}
		s.attempt(n.place(), func() {
			if n.spend(); s.functions[source.Op] == nil {
				n.definition()
			}
		})
		s.survey(source)
	}
}

func (n *node) place() place {
	id := n.source.Op
	if id.Domain != "" {
		return place{quoteIfOdd(id.Domain + "." + id.Name), n.name}
	}
	return place{quoteIfOdd(id.Name), n.name}
}

// spend gives up the whole import once it has taken too much work. Bodies may be lowered many
// times, which no count made beforehand can foresee.
func (n *node) spend() {
	n.work += nodeWork + len(n.source.Attributes) + (len(n.source.Op.Name)+len(n.source.Op.Domain))/bytesPerWork
	for _, name := range slices.Concat(n.source.Inputs, n.source.Outputs) {
		n.work += 1 + len(name)/bytesPerWork
	}
	if n.halted = n.work > maxWork; n.halted {
		panic(tooManyNodes())
	}
}

// definition returns the node's row of the table, if its operator and attributes are understood.
func (n *node) definition() operator {
	row, ok := n.operators[n.source.Op.Name]
	switch {
	case n.source.Op.Domain != "":
		panic(unsupported("only operators of the default domain are supported"))
	case !ok && isRandom(n.source.Op.Name):
		panic(unsupported("random operators are not supported"))
	case !ok:
		panic(unsupported("the operator is not supported"))
	}
	for _, a := range n.source.Attributes {
		if !slices.Contains(strings.Fields(row.attributes), a.Name) {
			panic(unsupported("attribute %s is not understood", quote(a.Name)))
		}
	}
	return row
}

func (n *node) lower() []value {
	n.spend()
	if f := n.functions[n.source.Op]; f != nil {
		return n.callFunction(f)
	}
	row := n.definition()
	if n.opset < 1 {
		panic(invalid("the model names no opset for the default domain"))
	}
	for _, name := range n.source.Inputs {
		n.in = append(n.in, n.optional(name))
	}
	for len(n.in) > row.minInputs && n.in[len(n.in)-1] == nil {
		n.in = n.in[:len(n.in)-1]
	}
	if len(n.in) < row.minInputs || len(n.in) > row.maxInputs || slices.Contains(n.in[:row.minInputs], nil) {
		panic(invalid("an input is missing, or there are too many: it takes %d to %d", row.minInputs, row.maxInputs))
	}
	n.checkSequences()
	n.Name(n.name)
	out := row.lower(n)
	for i := range n.source.Outputs {
		if n.wants(i) && (i >= len(out) || out[i] == nil) {
			panic(invalid("the operator has no output %d", i))
		}
	}
	return out
}

// body lowers a graph that is an attribute of the node into b, and returns its outputs.
func (n *node) body(g *pb.Graph, b builder, args ...value) []value {
	return n.tensors(n.bodyOfAny(g, b, args)...)
}

// bodyOfAny is [node.body] for outputs that may be sequences.
func (n *node) bodyOfAny(g *pb.Graph, b builder, args []value) []value {
	if len(args) != len(g.Inputs) {
		panic(invalid("the body takes %d inputs, not %d", len(g.Inputs), len(args)))
	}
	inner := &scope{
		importer: n.importer, builder: b, parent: n.scope, names: map[string]binding{}, opset: n.opset, call: n.call,
	}
	inner.declare(g)
	for i, input := range g.Inputs {
		inner.names[input.Name] = binding{value: args[i]}
	}
	names := make([]string, len(g.Outputs))
	for i, output := range g.Outputs {
		names[i] = output.Name
	}
	defer n.Name(n.name)
	return inner.run(g.Nodes, names)
}

// run lowers nodes and returns the values of some names, unless any node fails.
func (s *scope) run(nodes []*pb.Node, outputs []string) []value {
	before := len(s.problems)
	if s.lowerNodes(nodes); s.halted || len(s.problems) > before {
		panic(failure{errUpstream})
	}
	out := make([]value, len(outputs))
	for i, name := range outputs {
		out[i] = s.lookup(name)
	}
	return out
}

// isRandom reports an operator that must differ from run to run, which a graph's results never do.
func isRandom(name string) bool {
	return strings.HasPrefix(name, "Random") || name == "Bernoulli" || name == "Multinomial"
}
