package lower

import "github.com/gohal/gohal/host/onnx/internal/pb"

// ONNX wants each node after those that it reads, but tools that edit models often append their
// nodes at the end, and other runtimes accept that.

// sortGraph puts the nodes of a graph and its bodies in order, and returns the names that it takes
// from around it.
func sortGraph(g *pb.Graph) (free []string) {
	var given, wanted []string
	for _, t := range g.Initializers {
		given = append(given, t.Name)
	}
	for _, input := range g.Inputs {
		given = append(given, input.Name)
	}
	for _, output := range g.Outputs {
		wanted = append(wanted, output.Name)
	}
	g.Nodes, free = sortNodes(g.Nodes, given, wanted)
	return free
}

// sortNodes keeps the order of nodes that are sorted already. In a cycle, some node stays before
// one that it reads, and fails when it is lowered.
func sortNodes(nodes []*pb.Node, given, wanted []string) (sorted []*pb.Node, free []string) {
	s := sorter{makers: make(map[string]*pb.Node, len(nodes)+len(given)), met: make(map[*pb.Node]bool, len(nodes))}
	for _, n := range nodes {
		for _, name := range n.Outputs {
			if s.makers[name] == nil {
				s.makers[name] = n
			}
		}
	}
	for _, name := range append(given, "") {
		s.makers[name] = nil
	}
	for _, n := range nodes {
		s.place(n)
	}
	s.need(wanted)
	return s.sorted, s.free
}

type sorter struct {
	makers map[string]*pb.Node // nil for a name that needs no node
	met    map[*pb.Node]bool
	sorted []*pb.Node
	free   []string
}

func (s *sorter) place(n *pb.Node) {
	if n == nil || s.met[n] {
		return
	}
	s.met[n] = true
	s.need(n.Inputs)
	for _, a := range n.Attributes {
		if a.Graph != nil {
			s.need(sortGraph(a.Graph))
		}
	}
	s.sorted = append(s.sorted, n)
}

func (s *sorter) need(names []string) {
	for _, name := range names {
		maker, local := s.makers[name]
		if !local {
			s.makers[name], s.free = nil, append(s.free, name)
		}
		s.place(maker)
	}
}
