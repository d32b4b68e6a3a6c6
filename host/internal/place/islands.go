package place

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gohal/gohal/hal/graph"
)

// components splits nodes into the sets that values join, keeping their order.
func components(nodes []*graph.Node) [][]*graph.Node {
	parent := make(map[*graph.Node]*graph.Node, len(nodes))
	root := func(n *graph.Node) *graph.Node {
		for parent[n] != n {
			parent[n] = parent[parent[n]]
			n = parent[n]
		}
		return n
	}
	for _, n := range nodes {
		parent[n] = n
		for v := range n.Reads() {
			if parent[v.Node] != nil {
				parent[root(n)] = root(v.Node)
			}
		}
	}
	var sets [][]*graph.Node
	index := map[*graph.Node]int{}
	for _, n := range nodes {
		i, ok := index[root(n)]
		if !ok {
			i, index[root(n)], sets = len(sets), len(sets), append(sets, nil)
		}
		sets[i] = append(sets[i], n)
	}
	return sets
}

// absorbIslands moves each connected set of nodes on one device to a neighbouring device, if the
// copies that this spares cost as much as its work. Nodes only move down the list, a device at a
// time, so that those which moved are judged again among their new neighbours.
func (p *Placement) absorbIslands() {
	for device := range len(p.Devices) - 1 {
		here := slices.DeleteFunc(p.placed(), func(n *graph.Node) bool { return p.Device[n] != device })
		for _, island := range components(here) {
			p.absorb(island, device)
		}
	}
}

func (p *Placement) absorb(island []*graph.Node, from int) {
	seconds := 0.0
	for _, n := range island {
		seconds += work(n)
	}
	border, neighbours := p.border(island)
	for _, to := range neighbours {
		refused := func(n *graph.Node) bool { return p.refusals[n][to] != "" }
		if to <= from || slices.ContainsFunc(island, refused) {
			continue
		}
		spared := p.copies(border, from) - p.copies(border, to)
		if seconds > spared {
			continue
		}
		why := fmt.Sprintf("%s: too little to repay its copies (about %v of work, %v of copying)",
			p.Devices[from].ID, duration(seconds), duration(spared))
		if seconds == 0 {
			why = p.Devices[from].ID + ": it would only move elements there"
		}
		for _, n := range island {
			p.Device[n], p.absorbed[n] = to, why
		}
		return
	}
}

// crossing is a value that enters or leaves an island, and the device at its other end.
type crossing struct {
	value *graph.Value
	other int
}

// Host stands for the caller where a device's index is expected.
const Host = -1

func (p *Placement) border(island []*graph.Node) (border []crossing, neighbours []int) {
	seen, others := map[crossing]bool{}, map[int]bool{}
	note := func(v *graph.Value, end *graph.Node) {
		c := crossing{v, p.deviceOf(end)}
		if !p.shape[end] && v.Const == nil && c.other != p.Device[island[0]] && !seen[c] {
			border, seen[c], others[c.other] = append(border, c), true, true
		}
	}
	for _, n := range island {
		for v := range n.Reads() {
			note(v, v.Node)
		}
		for _, v := range n.Out {
			for _, reader := range p.readers[v] {
				note(v, reader)
			}
		}
	}
	return border, slices.Sorted(maps.Keys(others))
}

func (p *Placement) deviceOf(n *graph.Node) int {
	if n == nil {
		return Host
	}
	return p.Device[n]
}

// copies estimates what crossing the border costs, in seconds, with the island on a device.
func (p *Placement) copies(border []crossing, device int) (seconds float64) {
	for _, c := range border {
		if c.other == device {
			continue
		}
		seconds += copyCost(p.Devices[device].Info, c.value)
		if c.other != Host {
			seconds += copyCost(p.Devices[c.other].Info, c.value)
		}
	}
	return seconds
}
