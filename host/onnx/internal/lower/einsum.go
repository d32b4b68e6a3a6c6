package lower

import (
	"maps"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// label names an axis of an Einsum: a letter, or for the ellipsis -1 for its last axis and so on.
type label = int

// term is a tensor with its axes named.
type term struct {
	value  value
	labels []label
}

// einsum contracts the operands in pairs from the left, each pair by one matrix product.
func einsum(n *node) value {
	n.require("equation")
	left, right, explicit := strings.Cut(strings.ReplaceAll(n.text("equation", ""), " ", ""), "->")
	texts := strings.Split(left, ",")
	if len(texts) != len(n.all(0)) {
		panic(invalid("the equation has %d terms for %d operands", len(texts), len(n.in)))
	}
	terms, uses, ellipsis := make([]term, len(texts)), map[label]int{}, 0
	for i, text := range texts {
		terms[i] = n.term(n.in[i], text)
		for _, l := range terms[i].labels {
			uses[l], ellipsis = uses[l]+1, max(ellipsis, -l)
		}
	}
	wanted := parseLabels(right, ellipsis)
	if !explicit {
		wanted = slices.DeleteFunc(slices.Sorted(maps.Keys(uses)), func(l label) bool { return l > 0 && uses[l] > 1 })
	}
	needed := func(l label) bool { return uses[l] > 0 || slices.Contains(wanted, l) }
	var result term
	for i, t := range terms {
		for _, l := range t.labels {
			uses[l]--
		}
		if t = n.diagonal(t); i > 0 {
			t = n.contract(result, t, needed)
		}
		result = n.sumUnless(t, needed)
	}
	if !slices.Equal(slices.Sorted(slices.Values(wanted)), slices.Sorted(slices.Values(result.labels))) {
		panic(invalid("the result of the equation repeats an axis, or names one that no operand has"))
	}
	return n.arrange(result, wanted)
}

func (b builder) term(x value, text string) term {
	letters := len(strings.Replace(text, "...", "", 1))
	if letters > tensor.MaxRank {
		panic(invalid("a term of the equation names more than %d axes", tensor.MaxRank))
	}
	if letters == len(text) {
		x = b.withRank(x, letters)
	}
	return term{x, parseLabels(text, rankAtLeast(x, letters)-letters)}
}

func parseLabels(text string, ellipsis int) []label {
	letters := func(text string) (labels []label) {
		for _, c := range text {
			if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') {
				panic(invalid("the equation holds %q", c))
			}
			labels = append(labels, label(c))
		}
		return labels
	}
	before, after, found := strings.Cut(text, "...")
	if !found {
		ellipsis = 0
	}
	return slices.Concat(letters(before), span(-ellipsis, 0), letters(after))
}

// arrange returns the term's axes in an order, with size 1 for the labels that it lacks.
func (b builder) arrange(t term, labels []label) value {
	var order, missing []int
	for place, l := range labels {
		if axis := slices.Index(t.labels, l); axis >= 0 {
			order = append(order, axis)
		} else {
			missing = append(missing, place)
		}
	}
	return b.unsqueeze(b.transpose(t.value, order...), missing...)
}

// diagonal merges the axes that share a label.
func (b builder) diagonal(t term) term {
	for second, l := range t.labels {
		if first := slices.Index(t.labels, l); first < second {
			x := b.moveAxis(b.moveAxis(t.value, second, -1), first, -1)
			size := b.size(x, -1)
			x = b.reshape(x, b.sizes(x, 0, -2), b.square(size))
			p := op.Params{Axes: []int{-1}, Starts: []int{0}, Ends: []int{toEnd}}
			x = b.applyLate(op.Slice, p, x, param(op.ParamStrides, b.vec(b.plus(size, 1))))
			rest := slices.Concat(t.labels[:first], t.labels[first+1:second], t.labels[second+1:])
			return b.diagonal(term{x, append(rest, l)})
		}
	}
	return t
}

func (b builder) sumUnless(t term, keep func(label) bool) term {
	var axes []int
	var kept []label
	for axis, l := range t.labels {
		if keep(l) {
			kept = append(kept, l)
		} else {
			axes = append(axes, axis)
		}
	}
	if len(axes) == 0 {
		return t
	}
	return term{b.reduce(op.ReduceSum, t.value, axes...), kept}
}

// contract multiplies two terms, and sums over the labels that are not needed afterwards.
func (b builder) contract(x, y term, needed func(label) bool) term {
	stretched := func(t term, l label) bool { return staticSize(t.value, slices.Index(t.labels, l)) == 1 }
	shared := func(l label) bool {
		return slices.Contains(x.labels, l) && slices.Contains(y.labels, l) &&
			(needed(l) || stretched(x, l) == stretched(y, l))
	}
	keep := func(l label) bool { return needed(l) || shared(l) }
	x, y = b.sumUnless(x, keep), b.sumUnless(y, keep)
	var batch, rows, inner []label
	for _, l := range x.labels {
		switch {
		case !slices.Contains(y.labels, l):
			rows = append(rows, l)
		case needed(l):
			batch = append(batch, l)
		default:
			inner = append(inner, l)
		}
	}
	columns := slices.DeleteFunc(slices.Clone(y.labels), func(l label) bool { return slices.Contains(x.labels, l) })
	labels := slices.Concat(batch, rows, columns)
	if len(inner) == 0 {
		return term{b.do(op.Mul, b.arrange(x, labels), b.arrange(y, labels)), labels}
	}
	left, right := b.arrange(x, slices.Concat(batch, rows, inner)), b.arrange(y, slices.Concat(batch, inner, columns))
	lead := len(batch)
	product := b.anyMatMul(b.matrices(left, lead, len(rows)), b.matrices(right, lead, len(inner)))
	if len(rows) != 1 || len(columns) != 1 {
		product = b.reshape(product,
			b.sizes(product, 0, lead), b.sizes(left, lead, lead+len(rows)), b.sizes(right, lead+len(inner), toEnd))
	}
	return term{product, labels}
}

// matrices keeps the leading axes of x, merges the next ones into rows, and the rest into columns.
func (b builder) matrices(x value, lead, rows int) value {
	if rows == 1 && x.Rank() == lead+2 {
		return x
	}
	return b.reshape(x, b.sizes(x, 0, lead), b.volume(x, lead, lead+rows), b.volume(x, lead+rows, toEnd))
}
