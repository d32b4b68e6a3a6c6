package conformance

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// variant is one use of an operator: its parameters, and its operands' shapes and data.
type variant struct {
	name   string
	params op.Params
	in     []operand
	traits trait
}

type trait uint8

const (
	everyLayout trait = 1 << iota // worth running under each arrangement too; the first variant always is
	large                         // slow for the oracle: for the types that models compute in, and not quick
	extreme                       // special values: for every type even when quick, and with no limit on means
	side                          // for float32, or the first type if there is none: others would show nothing new
	wideSteps                     // its steps overflow 16 bits, so it is not for a device that announces those
)

type operand struct {
	shape hal.Shape
	dtype hal.DType // if not the case's
	fill  filler    // if not ordinary
}

func of(shape ...int) operand { return operand{shape: shape} }

func (o operand) as(dtype hal.DType) operand { o.dtype = dtype; return o }

func (o operand) with(fill filler) operand { o.fill = fill; return o }

func use(name string, params op.Params, in ...operand) variant {
	return variant{name: name, params: params, in: in}
}

func (v variant) is(traits trait) variant { v.traits |= traits; return v }

// generator returns an operator's variants for one type. The first is the most ordinary.
type generator func(k *op.Kind, dtype hal.DType, rng *rand.Rand) []variant

// kernelKinds returns the operators that can be launched; the graph cases cover the others.
func kernelKinds() []*op.Kind {
	return slices.DeleteFunc(op.All(), func(k *op.Kind) bool { return k.Class == op.Control })
}

// sample is a variant on one type. Its routes share its data and the oracle's work.
type sample struct {
	variant
	kind  *op.Kind
	dtype hal.DType

	cached *problem
	want   []expectation
}

func (s *sample) path() string { return fmt.Sprintf("%v/%v/%s", s.kind, s.dtype, s.name) }

func samplesOf(k *op.Kind, dtype hal.DType, seed uint64) []*sample {
	var samples []*sample
	if generate := generatorOf(k); generate != nil {
		for _, v := range generate(k, dtype, newRand(seed, fmt.Sprint(k, dtype))) {
			samples = append(samples, &sample{variant: v, kind: k, dtype: dtype})
		}
	}
	return samples
}

// query returns the sample's operator in normal form, with its types.
func (s *sample) query() (q hal.Query, err error) {
	q.Op = op.Op{Kind: s.kind, Params: s.params}
	for _, o := range s.in {
		q.In = append(q.In, tensor.TypeOf(cmp.Or(o.dtype, s.dtype), o.shape...))
	}
	q.Out, err = q.Op.Infer(q.In)
	return q, err
}

// solve returns the sample's data and results, if the device claims it.
func (s *sample) solve(t *trial) (problem, []expectation) {
	if s.want == nil {
		q, err := s.query()
		t.ok("the case itself", err)
		if t.need(q); s.traits&wideSteps != 0 && t.info.Elementwise == hal.Float16 {
			t.decline("its steps overflow the device's float16 arithmetic")
		}
		p, rng := problem{op: q.Op, out: q.Out}, newRand(t.config.Seed, s.path())
		for i, o := range s.in {
			if o.fill == nil {
				o.fill = ordinary
			}
			p.in = append(p.in, admissible(filled(o.fill, rng, q.In[i]), s.kind, t.info))
		}
		s.cached, s.want = &p, t.expect(p, s.traits&extreme == 0)
	}
	return *s.cached, s.want
}

// route is one way of putting a sample to the device.
type route struct {
	name string
	run  func(*sample, *trial)
}

func operatorCases(config *Config) []testCase {
	var cases []testCase
	for _, k := range kernelKinds() {
		cases = append(cases, testCase{name: k.Name + "/claims", run: func(t *trial) { checkClaims(t, k) }})
		for dtype := range k.DTypes.Each() {
			for i, s := range samplesOf(k, dtype, config.Seed) {
				for _, r := range s.routes(i == 0, config.Quick) {
					run := func(t *trial) { r.run(s, t) }
					cases = append(cases, testCase{name: s.path() + "/" + r.name, run: run, kind: k, dtype: dtype})
				}
			}
		}
	}
	return cases
}

// mainType returns the type on which an operator gets every case.
func mainType(k *op.Kind) hal.DType {
	if k == op.MatMulInteger || k == op.ConvInteger {
		return hal.Uint8
	}
	return slices.Collect(k.DTypes.Each())[0]
}

func (s *sample) routes(first, quick bool) []route {
	main := s.dtype == mainType(s.kind)
	product := accuracyOf(s.kind).products != nil && tensor.Halves.Has(s.dtype) && s.traits&side == 0
	switch {
	case s.traits&large != 0 && (quick || !main && !product),
		s.traits&side != 0 && !main,
		quick && !main && !first && s.traits&extreme == 0:
		return nil
	}
	routes := []route{{"launch", launchIn(tensor.Dense, tensor.Dense)}}
	if quick && !main {
		return routes
	}
	if main || first || product {
		routes = append(routes, route{"graph", (*sample).runInGraph})
	}
	if first || main && s.traits&everyLayout != 0 {
		routes = append(routes, route{"strided", launchIn(spread(2), spread(3))})
		if s.kind.Class == op.Elementwise {
			routes = append(routes, route{"in-place", (*sample).launchInPlace})
		}
	}
	if (main && !quick || s.kind == op.Copy) && (first || s.traits&everyLayout != 0) {
		routes = append(routes,
			route{"unaligned", launchIn(unaligned, unaligned)}, route{"pitched", launchIn(spread(1), spread(1))},
			route{"transposed", launchIn(transposed, tensor.Dense)}, route{"to-transposed", launchIn(tensor.Dense, transposed)},
			route{"reversed", launchIn(reversed, reversed)}, route{"repeated", (*sample).launchRepeated},
			route{"dynamic", (*sample).runDynamic})
	}
	return slices.DeleteFunc(routes, func(r route) bool { return r.name == "in-place" && !s.fitsInPlace() })
}

func (s *sample) fitsInPlace() bool {
	q, err := s.query()
	return err == nil && q.In[0].Equal(q.Out[0])
}

func launchIn(operands, results arrangement) func(*sample, *trial) {
	return func(s *sample, t *trial) {
		p, want := s.solve(t)
		t.meets(t.launch(p, operands, results), want)
	}
}

// launch runs a problem between guards, and returns its results. Without an arrangement for
// them, the result is written over the first operand.
func (t *trial) launch(p problem, operands, results arrangement) []*hal.Tensor {
	var in, out []placed
	for _, value := range p.in {
		in = append(in, t.placeOperand(value, operands))
	}
	if results == nil {
		out = in[:1]
	} else {
		for _, typ := range p.out {
			out = append(out, t.placeResult(typ, results))
		}
	}
	t.ok("Launch", t.stream.Launch(&p.op, views(in), views(out)))
	got := make([]*hal.Tensor, len(out))
	for i, result := range out {
		got[i] = t.collect(result)
	}
	for i, operand := range in {
		t.checkUntouched(i, operand)
	}
	return got
}

func (s *sample) launchInPlace(t *trial) { launchIn(tensor.Dense, nil)(s, t) }

func (s *sample) launchRepeated(t *trial) {
	p, _ := s.solve(t)
	p.in = slices.Clone(p.in)
	for i, value := range p.in {
		p.in[i] = tensor.New(value.Type())
		tensor.Copy(p.in[i].Bytes(), tensor.Dense(value.Type()), value.Bytes(), repeated(value.Type()))
	}
	t.meets(t.launch(p, repeated, tensor.Dense), t.expect(p, false))
}

// runInGraph makes weights of all operands but the first, as a model does, so that a backend
// packs them. It runs twice, since a second run may take a cached or recorded path.
func (s *sample) runInGraph(t *trial) {
	p, want := s.solve(t)
	inputs := min(len(p.in), 1)
	t.runNode(p, want, inputs, unchanged)
}

// runDynamic compiles the operator before its first operand's leading size is known.
func (s *sample) runDynamic(t *trial) {
	p, want := s.solve(t)
	t.runNode(p, want, len(p.in), openFirstAxis)
}

func openFirstAxis(typ hal.Type) hal.Type {
	if len(typ.Shape) > 0 {
		typ.Shape = typ.Shape.With(0, tensor.Dynamic)
	}
	return typ
}

func unchanged(typ hal.Type) hal.Type { return typ }

// oneNode returns a problem's graph, whose first operands are inputs and the others constants.
func (t *trial) oneNode(p problem, inputs int, declare func(hal.Type) hal.Type) *graph.Graph {
	return t.build(func(b *graph.Builder) values {
		n := graph.Node{Op: p.op, Out: graph.Declare(p.out...)}
		for i, value := range p.in {
			if i < inputs {
				n.In = append(n.In, b.Input(fmt.Sprint("x", i), declare(value.Type())))
			} else {
				n.In = append(n.In, graph.Constant(value))
			}
		}
		return b.Add(n)
	})
}

func (t *trial) runNode(p problem, want []expectation, inputs int, declare func(hal.Type) hal.Type) {
	given := problem{op: p.op, out: p.out}
	for _, value := range p.in {
		given.in = append(given.in, value.Clone())
	}
	program := t.compile(t.oneNode(given, inputs, declare))
	for range 2 {
		t.meets(t.run(hostRun(program, given.in[:inputs]...)), want)
	}
	for i, value := range given.in {
		t.sameBytes(fmt.Sprintf("operand %d was changed", i), value.Bytes(), p.in[i].Bytes())
	}
}

// checkClaims makes sure that no claim goes untested: each type on which the device accepts the
// operator before it knows the sizes has a case that it accepts too.
func checkClaims(t *trial, k *op.Kind) {
	claimed := false
	for dtype := range k.DTypes.Each() {
		samples := samplesOf(k, dtype, t.config.Seed)
		if len(samples) == 0 {
			t.failf("the suite has no cases for %v on %v", k, dtype)
		}
		exact, err := samples[0].query()
		t.ok("the case itself", err)
		open := hal.Query{Op: exact.Op}
		for _, typ := range exact.In {
			open.In = append(open.In, openFirstAxis(typ))
		}
		open.Out, err = open.Op.Infer(open.In)
		t.ok("the case itself", err)
		reasons := t.ask(open, exact)
		if reasons[0] == "" && reasons[1] != "" {
			t.failf("the device claims %v for %v, and then skips it for %v: %s", k, open.In, exact.In, reasons[1])
		}
		claimed = claimed || reasons[1] == ""
	}
	if !claimed {
		t.decline("the device claims it for no type")
	}
}
