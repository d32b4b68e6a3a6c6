package lower

import (
	"math"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func attentionOperators() table {
	const attributes = "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision"
	return table{
		"Attention":       {3, 7, attributes, attention},
		"RotaryEmbedding": {3, 4, "interleaved num_heads rotary_embedding_dim", wide(rotaryEmbedding)},
	}
}

// splitHeads turns [batch, time, hidden] into [batch, time, heads, hidden/heads].
func (n *node) splitHeads(x value, attribute string) value {
	x, heads := n.withRank(x, 3), n.count(attribute, 0)
	return n.reshape(x, n.sizes(x, 0, 2), heads, n.over(n.size(x, 2), heads))
}

// byHead returns an operand of Attention as [batch, heads, time, size].
func (n *node) byHead(x value, attribute string) value {
	if rank(x) == 3 {
		return n.transpose(n.splitHeads(x, attribute), 0, 2, 1, 3)
	}
	return n.withRank(x, 4)
}

func attention(n *node) []value {
	q, k, v := n.byHead(n.in[0], "q_num_heads"), n.byHead(n.in[1], "kv_num_heads"), n.byHead(n.in[2], "kv_num_heads")
	fresh := n.size(k, 2)
	if pastKeys, pastValues := n.arg(4), n.arg(5); pastKeys != nil && pastValues != nil {
		k, v = n.concat(2, n.withRank(pastKeys, 4), k), n.concat(2, n.withRank(pastValues, 4), v)
	} else if pastKeys != pastValues {
		panic(invalid("past keys and past values must be given together"))
	}
	y, scores := n.attendInGroups(q, k, v, n.attentionMask(q, n.size(k, 2), fresh))
	if n.in[0].Rank() == 3 {
		y = n.transpose(y, 0, 2, 1, 3)
		y = n.reshape(y, n.sizes(y, 0, 2), n.volume(y, 2, 4))
	}
	return []value{y, k, v, scores}
}

// attendInGroups lets several query heads share each head of keys and values, by broadcasting.
func (n *node) attendInGroups(q, k, v, mask value) (y, scores value) {
	heads, groups := n.size(q, 1), n.size(k, 1)
	if is(groups, 1) || is(n.minus(heads, groups), 0) {
		return n.attend(q, k, v, mask)
	}
	split := func(x value) value {
		outer := n.do(op.Min, n.size(x, 1), groups)
		return n.reshape(x, n.size(x, 0), outer, n.over(n.size(x, 1), outer), n.sizes(x, 2, 4))
	}
	join := func(x value) value { return n.reshape(x, n.size(x, 0), heads, n.sizes(x, 3, 5)) }
	if mask != nil && rank(mask) > 2 {
		mask = split(n.unsqueeze(mask, span(0, 4-mask.Rank())...))
	}
	if y, scores = n.attend(split(q), n.unsqueeze(k, 2), n.unsqueeze(v, 2), mask); scores != nil {
		scores = join(scores)
	}
	return join(y), scores
}

// attentionMask returns what is added to the scores, or nil. Of all keys, the last are fresh.
func (n *node) attentionMask(q, keys, fresh value) (mask value) {
	hidden := typed(q.DType(), math.Inf(-1))
	add := func(part value) {
		if part.DType() == tensor.Bool {
			part = n.where(part, 0, hidden)
		}
		if part = n.castLike(part, q); mask != nil {
			part = n.plus(mask, part)
		}
		mask = part
	}
	if given := n.arg(3); given != nil {
		add(given)
		if missing := n.minus(keys, n.size(mask, -1)); n.opset >= 24 && !is(missing, 0) {
			pads := param(op.ParamPads, n.vec(0, missing))
			mask = n.emit(op.Pad, op.Params{Axes: []int{-1}}, []value{mask, hidden}, pads)[0]
		}
	}
	if n.flag("is_causal") {
		add(n.atMost(n.iota(keys), n.plus(n.iota(n.size(q, 2), 1), n.minus(keys, fresh))))
	}
	if lengths := n.arg(6); lengths != nil {
		add(n.less(n.iota(keys), n.trailing(n.vec(lengths), 3)))
	}
	return mask
}

// attend uses op.Attention unless the scores are capped or wanted.
func (n *node) attend(q, k, v, mask value) (y, scores value) {
	scale, limit, dtype := n.float("scale", 1), n.float("softcap", 0), q.DType()
	if size := staticSize(q, -1); !n.has("scale") && size != tensor.Dynamic {
		scale = 1 / math.Sqrt(float64(size))
	} else if !n.has("scale") {
		q = n.over(q, n.do(op.Sqrt, n.castLike(n.size(q, -1), q)))
	}
	precise := n.dtype("softmax_precision", dtype) == tensor.Float64 && dtype != tensor.Float64
	if limit <= 0 && !n.wants(3) && !precise {
		in := []value{q, k, n.cast(v, dtype), mask}
		if mask == nil {
			in = in[:3]
		}
		return n.apply(op.Attention, op.Params{Alpha: scale}, in...), nil
	}
	q = n.widen(q)
	stages := []value{n.times(n.matMul(q, n.moveAxis(n.castLike(k, q), -1, -2)), scale)}
	x := stages[0]
	if mask != nil {
		x = n.plus(x, n.castLike(mask, q))
	}
	if stages = append(stages, x); limit > 0 {
		x = n.times(n.do(op.Tanh, n.over(x, limit)), limit)
	}
	if stages = append(stages, x); precise {
		x = n.cast(x, tensor.Float64)
	}
	stages = append(stages, n.castLike(n.softmax(op.Softmax, x, -1), q))
	stage := n.int("qk_matmul_output_mode", 0)
	if stage < 0 || stage >= len(stages) {
		panic(unsupported("qk_matmul_output_mode %d is not understood", stage))
	}
	return n.cast(n.matMul(stages[3], n.castLike(v, q)), dtype), n.cast(stages[stage], dtype)
}

func rotaryEmbedding(n *node) value {
	x, headAxis := n.in[0], 1
	if rank(x) == 3 {
		x, headAxis = n.splitHeads(x, "num_heads"), 2
	}
	table := func(cache value) value {
		if positions := n.arg(3); positions != nil {
			cache = n.gather(cache, positions, 0)
		}
		return n.unsqueeze(cache, headAxis)
	}
	cos, sin, width := table(n.in[1]), table(n.in[2]), n.size(x, 3)
	partial := n.int("rotary_embedding_dim", 0) != 0
	if partial {
		width = integer(n.count("rotary_embedding_dim", 0))
	}
	pairs, pairAxis := n.vec(2, n.over(width, 2)), 3
	if n.flag("interleaved") {
		pairs, pairAxis = n.flip(pairs, 0), 4
	}
	turning := n.reshape(n.slice(x, 3, 0, width), n.sizes(x, 0, 3), pairs)
	first, second := n.pick(turning, pairAxis, 0), n.pick(turning, pairAxis, 1)
	y := n.stack(pairAxis,
		n.minus(n.times(cos, first), n.times(sin, second)), n.plus(n.times(sin, first), n.times(cos, second)))
	if partial {
		y = n.concat(3, n.reshape(y, n.sizes(x, 0, 3), width), n.slice(x, 3, width, toEnd))
	}
	return n.reshape(y, n.shape(n.in[0]))
}
