package lower

import (
	"math"
	"slices"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host/onnx/internal/pb"
)

func controlOperators() table {
	const scanAttributes = "body num_scan_inputs directions scan_input_axes scan_input_directions " +
		"scan_output_axes scan_output_directions"
	return table{
		"If":   {1, 1, "then_branch else_branch", lowerIf},
		"Loop": {0, variadic, "body", lowerLoop},
		"Scan": {0, variadic, scanAttributes, scan},
	}
}

// lowerIf accepts one branch that does not fit the shapes. Exporters write such branches for
// shapes that the model's own inputs rule out, so it is an error only if it is taken.
func lowerIf(n *node) []value {
	bodies := []*pb.Graph{n.subgraph("then_branch"), n.subgraph("else_branch")}
	condition, before, last := n.in[0], len(n.problems), 0
	branch := func(i int) func(*graph.Builder) []value {
		return func(b *graph.Builder) []value {
			last = i
			return n.body(bodies[i], builder{b})
		}
	}
	var out []value
	err := try(func() { out = n.checked(n.If(condition, branch(0), branch(1))) })
	found := n.problems[before:]
	fatal := func(p problem) bool { return p.code != tensor.ErrInvalidArgument }
	if err == nil || condition.Const != nil || n.halted || len(found) == 0 || slices.ContainsFunc(found, fatal) {
		check(err)
		return out
	}
	out = n.body(bodies[1-last], n.builder)
	n.problems = n.problems[:before]
	if last == 0 {
		condition = n.not(condition)
	}
	n.Name(n.name + ": its other branch does not fit the shapes")
	for i, v := range out {
		out[i] = n.provided(condition, v)
	}
	return out
}

// provided returns x, through views that fail unless the condition holds.
func (b builder) provided(condition, x value) value {
	return b.squeeze(b.slice(b.unsqueeze(x, 0), 0, 0, b.toInt64(condition)), 0)
}

func lowerLoop(n *node) []value {
	always := graph.Constant(tensor.Scalar(true))
	body, carried := n.subgraph("body"), n.all(2)
	if len(body.Outputs) <= len(carried) {
		panic(invalid("the body gives %d outputs for %d carried values", len(body.Outputs), len(carried)))
	}
	limit, condition := n.argOr(0, integer(math.MaxInt)), n.argOr(1, always)
	if slices.ContainsFunc(carried, n.isSequence) {
		return n.unrolled(body, limit, condition, carried)
	}
	return n.checked(n.Loop(limit, condition, carried, func(b *graph.Builder, i value, carried []value) []value {
		if len(body.Inputs) > 0 && len(body.Inputs[0].Dims) == 1 {
			i = builder{b}.unsqueeze(i, 0)
		}
		return n.body(body, builder{b}, append([]value{i, always}, carried...)...)
	}))
}

func scan(n *node) []value {
	if n.opset >= 9 {
		return n.scanOnce(n.builder, n.all(0), "scan_input_directions")
	}
	// Opset 8 has a batch axis first, and scans each entry by itself.
	in := n.all(1)
	if n.arg(0) != nil || len(in) == 0 {
		panic(unsupported("sequence lengths in opset 8"))
	}
	return n.loop(n.size(in[0], 0), nil, func(b builder, entry value, _ []value) []value {
		parts := make([]value, len(in))
		for i, v := range in {
			parts[i] = b.gather(v, entry, 0)
		}
		return n.scanOnce(b, parts, "directions")
	})
}

func (n *node) scanOnce(b builder, in []value, directions string) []value {
	body, count := n.subgraph("body"), n.count("num_scan_inputs", 0)
	states := len(in) - count
	if states < 0 || len(body.Outputs) < states {
		panic(invalid("%d scanned inputs do not fit the node and its body", count))
	}
	each := func(name string, count int) []int {
		if list := n.ints(name); len(list) == count {
			return list
		}
		return n.perAxis(name, count, 0)
	}
	scanned, axes, backwards := in[states:], each("scan_input_axes", count), each(directions, count)
	steps := b.size(scanned[0], axes[0])
	out := b.loop(steps, in[:states], func(b builder, step value, states []value) []value {
		args := slices.Clone(states)
		for i, v := range scanned {
			at := step
			if backwards[i] != 0 {
				at = b.minus(-1, step)
			}
			args = append(args, b.gather(v, at, axes[i]))
		}
		return n.body(body, b, args...)
	})
	collected := out[states:]
	axes, backwards = each("scan_output_axes", len(collected)), each("scan_output_directions", len(collected))
	for i, v := range collected {
		if backwards[i] != 0 {
			v = b.flip(v, 0)
		}
		collected[i] = b.moveAxis(v, 0, axes[i])
	}
	return out
}
