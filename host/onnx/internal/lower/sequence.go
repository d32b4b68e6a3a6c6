package lower

import (
	"slices"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host/onnx/internal/pb"
)

// A graph has no sequences. But PyTorch's exporter writes unbind, split and as_strided with
// them, in two idioms that can be resolved here: a piece of a split tensor, and a list that a
// short loop fills and that is then joined. Every other use is refused.

func sequenceOperators() table {
	return table{
		"SplitToSequence":    {1, 2, "axis keepdims", one(splitToSequence)},
		"SequenceAt":         {2, 2, "", one(sequenceAt)},
		"SequenceEmpty":      {0, 0, "dtype", one(func(n *node) value { return n.standIn(sequence{}) })},
		"SequenceInsert":     {2, 3, "", one(sequenceInsert)},
		"ConcatFromSequence": {1, 1, "axis new_axis", one(concatFromSequence)},
	}
}

// sequence is a list of values or, with piece, the pieces of a tensor.
type sequence struct {
	items []value
	piece func(b builder, position value) value
}

// maxUnrolled bounds the iterations of a loop that carries a sequence, and the length of a list.
const maxUnrolled = 256

// standIn returns a value, of no graph, by which a name is bound to a sequence.
func (s *scope) standIn(seq sequence) value {
	v := graph.Declare(tensor.Type{})[0]
	s.sequences[v] = &seq
	return v
}

func (s *scope) isSequence(v value) bool { return s.sequences[v] != nil }

func unresolved() failure { return unsupported("sequences are not supported") }

// tensors returns the values, unless one is a sequence.
func (s *scope) tensors(values ...value) []value {
	if slices.ContainsFunc(values, s.isSequence) {
		panic(unresolved())
	}
	return values
}

// checkSequences refuses a sequence as any input that is not meant for one.
func (n *node) checkSequences() {
	switch n.source.Op.Name {
	case "Identity":
	case "Loop":
		n.tensors(n.arg(0), n.arg(1))
	case "SequenceAt", "SequenceInsert", "ConcatFromSequence":
		if n.tensors(n.in[1:]...); !n.isSequence(n.in[0]) {
			panic(invalid("the first input is not a sequence"))
		}
	default:
		n.tensors(n.in...)
	}
}

func splitToSequence(n *node) value {
	x, lengths, axis, keep := n.in[0], n.arg(1), n.int("axis", 0), n.int("keepdims", 1) != 0
	size := n.size(x, axis)
	var ends value
	switch {
	case lengths == nil:
		ends = n.plus(n.iota(size), 1)
	case rank(lengths) == 0:
		length := n.toInt64(lengths)
		ends = n.do(op.Min, n.times(n.plus(n.iota(n.ceilDiv(size, length)), 1), length), size)
	default:
		ends = n.do(op.CumSum, n.vec(lengths))
	}
	starts := n.slice(n.vec(0, ends), 0, 0, -1)
	return n.standIn(sequence{piece: func(b builder, position value) value {
		piece := b.slice(x, axis, b.gather(starts, position, 0), b.gather(ends, position, 0))
		if lengths == nil && !keep {
			return b.squeeze(piece, axis)
		}
		return piece
	}})
}

func sequenceAt(n *node) value {
	piece := n.sequences[n.in[0]].piece
	if piece == nil {
		panic(unresolved())
	}
	return piece(n.builder, n.scalar(n.in[1]))
}

func (n *node) items() []value {
	seq := n.sequences[n.in[0]]
	if seq.piece != nil || len(seq.items) > maxUnrolled {
		panic(unresolved())
	}
	return seq.items
}

func sequenceInsert(n *node) value {
	if n.arg(2) != nil {
		panic(unresolved())
	}
	return n.standIn(sequence{items: append(slices.Clip(n.items()), n.in[1])})
}

func concatFromSequence(n *node) value {
	n.require("axis")
	if n.flag("new_axis") {
		return n.stack(n.int("axis", 0), n.items()...)
	}
	return n.concat(n.int("axis", 0), n.items()...)
}

// unrolled lowers a Loop that carries a sequence, which must have a fixed number of iterations
// and collect nothing.
func (n *node) unrolled(body *pb.Graph, limit, condition value, carried []value) []value {
	count, counted := known(limit)
	if !counted || count > maxUnrolled || len(body.Outputs) != 1+len(carried) {
		panic(unresolved())
	}
	for i := range int(count) {
		if goesOn, ok := known(condition); !ok {
			panic(unresolved())
		} else if goesOn == 0 {
			break
		}
		out := n.bodyOfAny(body, n.builder, append([]value{integer(i), condition}, carried...))
		condition, carried = out[0], out[1:]
	}
	return carried
}
