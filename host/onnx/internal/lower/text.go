package lower

import (
	"slices"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

func textOperators() table {
	const attributes = "max_gram_length max_skip_count min_gram_length mode " +
		"ngram_counts ngram_indexes pool_int64s weights"
	return table{"TfIdfVectorizer": {1, 1, attributes, one(termFrequencies)}}
}

func termFrequencies(n *node) value {
	n.require("mode", "max_skip_count")
	pool, places := n.ints("pool_int64s"), n.ints("ngram_indexes")
	bounds := append(n.ints("ngram_counts"), len(pool))
	if len(places) == 0 || slices.Min(places) < 0 || len(bounds) > tensor.MaxRank ||
		bounds[0] < 0 || !slices.IsSorted(bounds) {
		panic(invalid("ngram_counts and ngram_indexes do not describe the pool, or its n-grams are too long"))
	}
	texts := n.flatten(n.toInt64(n.in[0]), -1)
	counts := []value{n.zeros(tensor.Float32, n.size(texts, 0), 0)}
	for length := 1; length < len(bounds); length++ {
		counts = append(counts, n.countGrams(texts, n.vec(pool[bounds[length-1]:bounds[length]]), length))
	}
	all, mode := n.concat(1, counts...), n.choice("mode", "TF", "IDF", "TFIDF")
	if mode == "IDF" {
		all = n.do(op.Min, all, 1)
	}
	width := slices.Max(places) + 1
	y := n.zeros(tensor.Float32, n.size(texts, 0), width)
	y = n.scatter(y, n.expand(n.vec(places), n.shape(all)), all, 1, op.ScatterAdd)
	if weights := n.floats("weights"); mode != "TF" && len(weights) > 0 {
		y = n.times(y, graph.Constant(tensor.Of(weights)))
	}
	return n.reshape(y, n.sizes(n.in[0], 0, -1), width)
}

// countGrams returns how often each row of texts holds each of the n-grams of one length.
func (n *node) countGrams(texts, grams value, length int) value {
	count, size := n.over(n.size(grams, 0), length), n.size(texts, 1)
	total, grams := n.zeros(tensor.Float32, n.size(texts, 0), count), n.reshape(grams, count, length)
	if length < n.count("min_gram_length", 0) || length > n.count("max_gram_length", 0) {
		return total
	}
	gaps := integer(1)
	if length > 1 {
		gaps = n.plus(n.do(op.Min, size, n.int("max_skip_count", 0)), 1)
	}
	return n.loop(gaps, []value{total}, func(b builder, gap value, total []value) []value {
		offsets := b.times(b.iota(length), b.plus(gap, 1))
		starts := b.iota(b.do(op.Max, b.minus(size, b.element(offsets, -1)), 0), 1, 1)
		matches := b.reduce(op.ReduceMin, b.equal(b.gather(texts, b.plus(starts, offsets), 1), grams), -1)
		return []value{b.plus(total[0], b.reduce(op.ReduceSum, b.cast(matches, tensor.Float32), 1))}
	})[0]
}
