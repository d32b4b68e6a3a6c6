package place

import (
	"cmp"
	"slices"

	"github.com/gohal/gohal/hal/graph"
)

// runs orders the placed nodes into unbroken runs on one device. It stays on a device as long as
// any node there is ready, so that the runs are few and long.
func (p *Placement) runs() [][]*graph.Node {
	position, waiting := map[*graph.Node]int{}, map[*graph.Node]int{}
	ready := make([][]*graph.Node, len(p.Devices))
	var release, finish func(n *graph.Node)
	release = func(n *graph.Node) {
		if p.shape[n] {
			finish(n)
		} else {
			ready[p.Device[n]] = append(ready[p.Device[n]], n)
		}
	}
	finish = func(n *graph.Node) {
		for _, v := range n.Out {
			for _, reader := range p.readers[v] {
				if waiting[reader]--; reader != nil && waiting[reader] == 0 {
					release(reader)
				}
			}
		}
	}
	var sources []*graph.Node
	for i, n := range p.Graph.Nodes {
		for v := range n.Reads() {
			if v.Node != nil {
				waiting[n]++
			}
		}
		if position[n] = i; waiting[n] == 0 {
			sources = append(sources, n)
		}
	}
	for _, n := range sources {
		release(n)
	}
	var runs [][]*graph.Node
	for {
		// Later devices first: what they prepare lengthens the next run on a preferred one.
		device := len(ready) - 1
		for device >= 0 && len(ready[device]) == 0 {
			device--
		}
		if device < 0 {
			return runs
		}
		for i := 0; i < len(ready[device]); i++ {
			finish(ready[device][i])
		}
		slices.SortFunc(ready[device], func(a, b *graph.Node) int { return cmp.Compare(position[a], position[b]) })
		runs, ready[device] = append(runs, ready[device]), nil
	}
}

// minBranch is the estimated seconds of work that repay a stage of their own.
const minBranch = 200e-6

// branches cuts a run where it forks into independent parts that are worth overlapping.
func (p *Placement) branches(run []*graph.Node) (parts [][]*graph.Node) {
	var plain []*graph.Node
	for _, segment := range p.segments(run) {
		heavy, light := p.forks(segment)
		if len(heavy) < 2 {
			last := len(segment) - 1 // perhaps the node that joins them
			heavy, light = p.forks(segment[:last])
			light = append(light, segment[last])
		}
		if len(heavy) < 2 {
			plain = append(plain, segment...)
			continue
		}
		parts, plain = append(append(parts, plain), heavy...), light
	}
	return slices.DeleteFunc(append(parts, plain), func(part []*graph.Node) bool { return len(part) == 0 })
}

// segments cuts a run after each node that all the rest of the run goes through.
func (p *Placement) segments(run []*graph.Node) (segments [][]*graph.Node) {
	position := make(map[*graph.Node]int, len(run))
	for i, n := range run {
		position[n] = i
	}
	reach := make([]int, len(run)) // the last node that needs each one's results
	entries := 0                   // the last node that starts from outside the run
	for i, n := range run {
		reach[i] = len(run)
		inner := false
		for v := range n.Reads() {
			if maker, ok := position[v.Node]; ok {
				reach[maker], inner = i, true
			}
		}
		if !inner && work(n) >= minBranch/10 {
			entries = i
		}
	}
	start, furthest := 0, 0
	for i := range run {
		if furthest <= i && entries <= i || i == len(run)-1 {
			segments, start = append(segments, run[start:i+1]), i+1
		}
		furthest = max(furthest, reach[i])
	}
	return segments
}

// forks returns the independent sets among nodes that are worth a stage, and the other nodes. It
// finds none if one of the nodes needs the shape of another's result.
func (p *Placement) forks(nodes []*graph.Node) (heavy [][]*graph.Node, light []*graph.Node) {
	within := map[*graph.Node]bool{}
	for _, n := range nodes {
		within[n] = true
	}
	for _, n := range p.shapeNodesFor(nodes, nil) {
		if len(n.In) > 0 && within[n.In[0].Node] {
			return nil, nil
		}
	}
	for _, set := range components(nodes) {
		seconds := 0.0
		for _, n := range set {
			seconds += work(n)
		}
		if seconds >= minBranch {
			heavy = append(heavy, set)
		} else {
			light = append(light, set...)
		}
	}
	return heavy, light
}

// shapeNodesFor returns the shape arithmetic that nodes and values need.
func (p *Placement) shapeNodesFor(nodes []*graph.Node, values []*graph.Value) (needed []*graph.Node) {
	seen := map[*graph.Node]bool{}
	note := func(v *graph.Value) {
		if p.shape[v.Node] && !seen[v.Node] {
			seen[v.Node], needed = true, append(needed, v.Node)
		}
	}
	for _, v := range values {
		note(v)
	}
	for _, n := range nodes {
		for v := range n.Reads() {
			note(v)
		}
	}
	for i := 0; i < len(needed); i++ {
		for v := range needed[i].Reads() {
			note(v)
		}
	}
	return needed
}
