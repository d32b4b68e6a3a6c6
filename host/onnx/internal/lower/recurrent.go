package lower

import (
	"slices"
	"strings"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/host/onnx/internal/pb"
)

func recurrentOperators() table {
	const attributes = "activation_alpha activation_beta activations clip direction hidden_size layout"
	return table{
		"RNN": {3, 6, attributes, cell{1, 1, []string{"Tanh"}, layer.rnn}.lower},
		"GRU": {3, 6, attributes + " linear_before_reset", cell{3, 1, []string{"Sigmoid", "Tanh"}, layer.gru}.lower},
		"LSTM": {
			3, 8, attributes + " input_forget", cell{4, 2, []string{"Sigmoid", "Tanh", "Tanh"}, layer.lstm}.lower,
		},
	}
}

// The inputs of a recurrent operator.
const (
	inputWeights = iota + 1
	inputRecurrence
	inputBias
	inputLengths
	inputState
	inputPeepholes = inputState + 2
)

// cell is a kind of recurrent layer.
type cell struct {
	gates, states int
	activations   []string
	prepare       func(l layer) (bias value, next step)
}

// step gives the next states from one time step's share of the gates, [batch, gates*hidden].
// The first state is the output.
type step func(b builder, gates value, states []value) []value

// gateFunction is an activation with its parameters.
type gateFunction func(b builder, x value) value

// layer is one direction of a recurrent node.
type layer struct {
	*node
	direction, hidden    int
	recurrence           value // [hidden, gates*hidden]
	inputBias, stateBias value // [gates*hidden]
	functions            []gateFunction
}

func (c cell) lower(n *node) []value {
	direction := n.choice("direction", "forward", "reverse", "bidirectional")
	reversed := []bool{direction == "reverse"}
	if direction == "bidirectional" {
		reversed = append(reversed, true)
	}
	// Inside, the layout is always [time, batch, ...], and [direction, batch, ...] for states.
	swap := func(x value) value {
		if n.flag("layout") {
			return n.transpose(x, 1, 0, 2)
		}
		return x
	}
	x, functions := swap(n.withRank(n.in[0], 3)), n.gateFunctions(slices.Repeat(c.activations, len(reversed)))
	results := make([][]value, 1+c.states)
	for d, reverse := range reversed {
		l := c.layer(n, d, functions[d*len(c.activations):])
		states := make([]value, c.states)
		for i := range states {
			if initial := n.arg(inputState + i); initial != nil {
				states[i] = n.reshape(n.slice(swap(n.withRank(initial, 3)), 0, d, d+1), -1, l.hidden)
			} else {
				states[i] = n.zeros(x.DType(), n.size(x, 1), l.hidden)
			}
		}
		bias, next := c.prepare(l)
		gates := n.plus(n.matMul(x, n.transpose(l.own(inputWeights, 3), 1, 0)), bias)
		all, last := l.unroll(gates, states, next, reverse)
		for i, v := range append([]value{all}, last...) {
			results[i] = append(results[i], v)
		}
	}
	out := []value{nil}
	if n.wants(0) {
		if out[0] = n.stack(1, results[0]...); n.flag("layout") {
			out[0] = n.moveAxis(out[0], 2, 0)
		}
	}
	for _, states := range results[1:] {
		out = append(out, swap(n.stack(0, states...)))
	}
	return out
}

func (c cell) layer(n *node, direction int, functions []gateFunction) layer {
	l := layer{node: n, direction: direction, functions: functions}
	l.recurrence = n.transpose(l.own(inputRecurrence, 3), 1, 0)
	l.hidden = n.count("hidden_size", max(staticSize(l.recurrence, 0), 0))
	width := c.gates * l.hidden
	l.recurrence = n.reshape(l.recurrence, l.hidden, width)
	bias := n.zeros(l.recurrence.DType(), 2, width)
	if n.arg(inputBias) != nil {
		bias = n.reshape(l.own(inputBias, 2), 2, width)
	}
	l.inputBias, l.stateBias = n.pick(bias, 0, 0), n.pick(bias, 0, 1)
	return l
}

// own returns this direction's part of an input that has the given rank.
func (l layer) own(input, rank int) value {
	all := l.withRank(l.in[input], rank)
	if l.direction == 0 && staticSize(all, 0) == 1 {
		return l.squeeze(all, 0)
	}
	return l.pick(all, 0, l.direction)
}

// gateFunctions returns the node's activations. Each takes its parameters from the front of the lists.
func (n *node) gateFunctions(names []string) []gateFunction {
	if a := n.attribute("activations", pb.AttrStrings); a != nil {
		if len(a.Strings) < len(names) {
			panic(invalid("%d activations are needed, not %d", len(names), len(a.Strings)))
		}
		names = a.Strings[:len(names)]
	}
	lists := [][]float32{n.floats("activation_alpha"), n.floats("activation_beta")}
	var functions []gateFunction
	for _, name := range names {
		a := activationNamed(name)
		var given [2]float64
		for i, fallback := range a.defaults {
			if given[i] = float64(fallback); len(lists[i]) > 0 {
				given[i], lists[i] = float64(lists[i][0]), lists[i][1:]
			}
		}
		functions = append(functions, func(b builder, x value) value { return a.apply(b, x, given[0], given[1]) })
	}
	return functions
}

func activationNamed(name string) activation {
	for known, a := range activations {
		if strings.EqualFold(known, name) {
			return a
		}
	}
	panic(unsupported("activation %s is not understood", quote(name)))
}

// unroll runs the steps over gates [time, batch, gates*hidden]. It returns the output of every
// step, or nil if the node does not want it, and the last states.
func (l layer) unroll(gates value, states []value, next step, reverse bool) (all value, last []value) {
	steps, lengths, count := l.size(gates, 0), l.arg(inputLengths), len(states)
	if lengths != nil {
		lengths = l.trailing(l.vec(lengths), 1)
	}
	// Past its length, an entry of the batch keeps its states and puts out zeros.
	while := func(b builder, time, yes value, no operand) value {
		if lengths == nil {
			return yes
		}
		return b.where(b.less(time, lengths), yes, no)
	}
	advance := func(b builder, time, gates value, states []value) []value {
		out := next(b, gates, states)
		if l.wants(0) {
			out = append(out, while(b, time, out[0], 0))
		}
		for i, state := range states {
			out[i] = while(b, time, out[i], state)
		}
		return out
	}
	var out []value
	if is(steps, 1) {
		out = advance(l.builder, integer(0), l.squeeze(gates, 0), states)
	} else {
		final := l.minus(steps, 1)
		out = l.loop(steps, states, func(b builder, time value, states []value) []value {
			if reverse {
				time = b.minus(final, time)
			}
			return advance(b, time, b.gather(gates, time, 0), states)
		})
	}
	for _, state := range out[:count] {
		last = append(last, while(l.builder, integer(0), state, 0))
	}
	if !l.wants(0) {
		return nil, last
	}
	if all = l.reshape(out[count], steps, l.size(gates, 1), l.hidden); reverse {
		all = l.flip(all, 0)
	}
	return all, last
}

// gate returns columns of the gates: count of them, from number i on.
func (l layer) gate(b builder, gates value, i, count int) value {
	return b.slice(gates, -1, i*l.hidden, (i+count)*l.hidden)
}

// activate applies one of the layer's functions to a gate.
func (l layer) activate(b builder, function int, x value) value {
	if l.has("clip") {
		x = b.apply(op.Clip, op.Params{Alpha: -l.float("clip", 0), Beta: l.float("clip", 0)}, x)
	}
	return l.functions[function](b, x)
}

func (l layer) rnn() (value, step) {
	return l.plus(l.inputBias, l.stateBias), func(b builder, gates value, states []value) []value {
		return []value{l.activate(b, 0, b.plus(b.matMul(states[0], l.recurrence), gates))}
	}
}

// lstm has the gates input, output, forget and cell.
func (l layer) lstm() (value, step) {
	var peepholes value
	if l.arg(inputPeepholes) != nil {
		peepholes = l.own(inputPeepholes, 2)
	}
	return l.plus(l.inputBias, l.stateBias), func(b builder, gates value, states []value) []value {
		gates = b.plus(b.matMul(states[0], l.recurrence), gates)
		open := func(i int, memory value) value {
			x := l.gate(b, gates, i, 1)
			if peepholes != nil {
				x = b.plus(x, b.times(l.gate(b, peepholes, i, 1), memory))
			}
			return l.activate(b, 0, x)
		}
		input, forget := open(0, states[1]), open(2, states[1])
		if l.flag("input_forget") {
			forget = b.minus(1, input)
		}
		memory := b.plus(b.times(forget, states[1]), b.times(input, l.activate(b, 1, l.gate(b, gates, 3, 1))))
		return []value{b.times(open(1, memory), l.functions[2](b, memory)), memory}
	}
}

// gru has the gates update, reset and hidden.
func (l layer) gru() (value, step) {
	early, bias, weights := l.flag("linear_before_reset"), l.inputBias, l.recurrence
	var hiddenWeights value
	if !early {
		bias = l.plus(bias, l.stateBias)
		weights, hiddenWeights = l.gate(l.builder, weights, 0, 2), l.gate(l.builder, weights, 2, 1)
	}
	return bias, func(b builder, gates value, states []value) []value {
		state := states[0]
		recurrent := b.matMul(state, weights)
		if early {
			recurrent = b.plus(recurrent, l.stateBias)
		}
		open := func(i int) value {
			return l.activate(b, 0, b.plus(l.gate(b, gates, i, 1), l.gate(b, recurrent, i, 1)))
		}
		var recalled value
		if early {
			recalled = b.times(open(1), l.gate(b, recurrent, 2, 1))
		} else {
			recalled = b.matMul(b.times(open(1), state), hiddenWeights)
		}
		candidate := l.activate(b, 1, b.plus(l.gate(b, gates, 2, 1), recalled))
		return []value{b.plus(candidate, b.times(open(0), b.minus(state, candidate)))}
	}
}
