// Package kernels runs operators as the simulated chip would: products on the cube unit, and the
// rest on the vector unit. Devices that launch kernels and those that take only graphs share it.
package kernels

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/npu-sim/internal/chip"
	"github.com/gohal/gohal/plugins/npu-sim/internal/timing"
	"github.com/gohal/gohal/sdk"
)

// core is a chip, with its operators as methods.
type core struct{ *chip.Chip }

// task is an operator bound to shapes.
type task struct {
	run     sdk.Func
	work    timing.Work
	scratch int // bytes of device memory
}

// prepared is a node whose shapes may still be open.
type prepared struct {
	bind       func(o *op.Op, in, out []tensor.Layout) task
	hasWeights bool // it holds operand 1 in tiles, and needs no other copy
}

// Register gives a device the operators of its chip's profile, and a reason to refuse each other one.
func Register(d *sdk.Device, on *chip.Chip) error {
	c, known := core{on}, instructionSet()
	if err := checkNames(c.Profile.Operators, known); err != nil {
		return err
	}
	for _, kind := range op.All() {
		in, ok := known[kind]
		if !ok || !in.always && !slices.Contains(c.Profile.Operators, kind.Name) {
			reason := cmp.Or(whyMissing(kind), fmt.Sprintf("%v is not in the operator set of %s", kind, c.Profile.Name))
			d.Add(kind, sdk.Kernel{Accept: func(hal.Query) string { return reason }})
			continue
		}
		d.Add(kind, sdk.Kernel{
			Strided: kind.Class == op.Elementwise, StridedResults: kind == op.Copy,
			Accept:  func(q hal.Query) string { return c.refuses(in, q) },
			Prepare: func(s *sdk.Setup) (sdk.Binder, error) { return c.launcher(in, s) },
		})
	}
	d.Veto = c.veto
	if c.Profile.GraphOnly {
		d.Compiler = func(g *graph.Graph, r *sdk.Resources) (sdk.Func, error) { return c.compile(known, g, r) }
	}
	return nil
}

func checkNames(names []string, known map[*op.Kind]instruction) error {
	var valid []string
	for kind := range known {
		valid = append(valid, kind.Name)
	}
	slices.Sort(valid)
	for _, name := range names {
		if !slices.Contains(valid, name) {
			return hal.ErrInvalidArgument.Errorf("option npu-sim.profile: operators has %q; the simulator can run: %s",
				name, strings.Join(valid, ", "))
		}
	}
	return nil
}

func (c core) prepare(in instruction, n *graph.Node, r *sdk.Resources) (prepared, error) {
	if in.unit == cubeUnit {
		return c.prepareProduct(n, r)
	}
	return prepared{bind: func(o *op.Op, operands, results []tensor.Layout) task {
		return c.vectorTask(in, o, operands, results)
	}}, nil
}

// launcher makes a node a kernel of its own.
func (c core) launcher(in instruction, s *sdk.Setup) (sdk.Binder, error) {
	p, err := c.prepare(in, s.Node, s.Resources)
	if p.hasWeights {
		s.Absorb(1)
	}
	return func(b *sdk.Binding) (sdk.Func, error) {
		t := p.bind(b.Op, b.In, b.Out)
		b.Scratch = t.scratch
		return launch(t.run, timing.Operator(c.Profile, t.work), ""), nil
	}, err
}

func launch(run sdk.Func, cost timing.Cost, note string) sdk.Func {
	return func(call *sdk.Call) error {
		if err := call.Queue.(*chip.Queue).Launch(cost, note); err != nil {
			return err
		}
		return run(call)
	}
}

func bytesOf(layouts ...tensor.Layout) (total int) {
	for _, l := range layouts {
		total += l.Type().Size()
	}
	return total
}
