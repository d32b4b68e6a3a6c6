package conformance

import (
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// customCases covers the operators that the backend defines itself.
func customCases(info hal.DeviceInfo, examples []Example) []testCase {
	var cases []testCase
	for _, name := range info.Operators {
		cases = append(cases, testCase{name: name + "/probe", run: func(t *trial) { probeCustom(t, name) }})
	}
	for i, example := range examples {
		cases = append(cases, testCase{name: fmt.Sprintf("%v/example-%d", example.Op.Kind, i), run: example.run})
	}
	return cases
}

func (p problem) query() hal.Query {
	q := hal.Query{Op: p.op, Out: p.out}
	for _, value := range p.in {
		q.In = append(q.In, value.Type())
	}
	return q
}

// probeCustom checks what holds for any operator, if it takes float32 operands of one shape: that
// it writes all of its result and nothing else, whatever the layout.
func probeCustom(t *trial, name string) {
	typ := tensor.TypeOf(hal.Float32, 3, 37)
	p := problem{op: op.Op{Kind: op.Named(name)}, out: []hal.Type{typ}}
	for range 3 {
		if p.in = append(p.in, filled(between(0.5, 1), t.rng, typ)); t.ask(p.query())[0] != "" {
			continue
		}
		dense := t.launch(p, tensor.Dense, tensor.Dense)[0]
		if at := slices.Index(tensor.FromBytes[uint32](dense.Bytes()), math.MaxUint32); at >= 0 {
			t.failf("element %d of the result was not written", at)
		}
		t.meets(t.launch(p, spread(2), spread(3)), []expectation{within(dense, 1e-5)})
		return
	}
	t.decline("the suite cannot guess its operands; give it examples")
}

func within(want *hal.Tensor, tolerance float64) expectation {
	e := exactly(want)
	if tensor.Floats.Has(want.DType()) {
		e.limit = func(i int) float64 { return tolerance * math.Abs(want.Float(i)) }
	}
	return e
}

func (e Example) run(t *trial) {
	t.ok("the example", e.Op.Validate())
	p := problem{op: op.Op{Kind: op.Named(e.Op.Kind.Name), Params: e.Op.Params}, in: e.In}
	var want []expectation
	for _, value := range e.Want {
		p.out, want = append(p.out, value.Type()), append(want, within(value, e.Tolerance))
	}
	if reason := t.ask(p.query())[0]; reason != "" {
		t.failf("the device declines the example: %s", reason)
	}
	t.meets(t.launch(p, tensor.Dense, tensor.Dense), want)
	t.meets(t.launch(p, spread(2), spread(3)), want)
	t.runNode(p, want, len(p.in), unchanged)
}
