package lower

import "github.com/gohal/gohal/hal/op"

func lossOperators() table {
	const attributes = "ignore_index reduction"
	return table{
		"NegativeLogLikelihoodLoss": {2, 3, attributes, wide(func(n *node) value { return n.loss(n.in[0]) })},
		"SoftmaxCrossEntropyLoss": {2, 3, attributes, widened(func(n *node) []value {
			logarithms := n.softmax(op.LogSoftmax, n.in[0], 1)
			return []value{n.loss(logarithms), logarithms}
		})},
	}
}

// loss returns the negative log-likelihood of the node's targets.
func (n *node) loss(logarithms value) value {
	targets := n.toInt64(n.in[1])
	ignored := n.less(targets, targets)
	if n.has("ignore_index") {
		ignored = n.equal(targets, n.int("ignore_index", 0))
	}
	targets = n.where(ignored, 0, targets)
	weights := typed(logarithms.DType(), 1)
	if byClass := n.arg(2); byClass != nil {
		weights = n.gather(byClass, targets, 0)
	}
	picked := n.squeeze(n.gatherElements(logarithms, n.unsqueeze(targets, 1), 1), 1)
	losses := n.where(ignored, 0, n.do(op.Neg, n.times(picked, weights)))
	switch n.choice("reduction", "mean", "sum", "none") {
	case "none":
		return losses
	case "sum":
		return n.reduce(op.ReduceSum, losses)
	}
	return n.over(n.reduce(op.ReduceSum, losses), n.reduce(op.ReduceSum, n.where(ignored, 0, weights)))
}
