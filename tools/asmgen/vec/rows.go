package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gohal/gohal/tools/asmgen/simd"
)

// A fold reduces each row of a float32 matrix to one value.
type fold struct {
	name     string
	identity float64
	opcode   string
	keepsNaN bool // although the instruction does not
	ways     int
	// term, if not nil, turns a value less its row's shift into what is folded, and what is stored, if anything.
	term func(g gen, x val) (term, stored val)
}

func rowKernels(s simd.ISA) {
	for _, f := range []fold{
		{name: "sum", opcode: "VADDPS", ways: 4},
		{name: "product", identity: 1, opcode: "VMULPS", ways: 4},
		{name: "max", identity: math.Inf(-1), opcode: "VMAXPS", keepsNaN: true, ways: 4},
		{name: "min", identity: math.Inf(1), opcode: "VMINPS", keepsNaN: true, ways: 4},
		{name: "peak", identity: math.Inf(-1), opcode: "VMAXPS", ways: 4},
		{name: "squares", opcode: "VADDPS", ways: 4, term: func(g gen, x val) (val, val) { return g.mul(x, x), nil }},
		{name: "exp", opcode: "VADDPS", ways: 3, term: func(g gen, x val) (val, val) {
			e := g.expOfNegative(x)
			return e, e
		}},
		{name: "expKeepingShifted", opcode: "VADDPS", ways: 2, term: func(g gen, x val) (val, val) {
			return g.expOfNegative(x), x
		}},
	} {
		f.emit(s)
	}
	normalize(s)
	spread(s)
}

// rows emits the loop over a matrix that all these kernels share.
type rows struct {
	simd.ISA
	args, row, src, dst, column reg.Register // column counts bytes
}

func newRows(s simd.ISA, name string) *rows {
	return &rows{ISA: s, args: s.FuncOf(name+"Rows", "rows")}
}

func (r *rows) field(name string) operand.Mem { return simd.Field(r.args, "rows", name) }

// perRow is the current row's element of a field that has one for each.
func (r *rows) perRow(name string) operand.Mem {
	return operand.Mem{Base: simd.Copy(r.field(name)), Index: r.row, Scale: 4}
}

func (r *rows) each(body func()) {
	r.row, r.src, r.dst = simd.Copy(simd.Imm(0)), simd.Copy(r.field("src")), simd.Copy(r.field("dst"))
	simd.Repeat(simd.Copy(r.field("count")), func() {
		body()
		length := simd.Copy(r.field("length"))
		for _, start := range []reg.Register{r.src, r.dst} {
			build.LEAQ(operand.Mem{Base: start, Index: length, Scale: 4}, start)
		}
		build.INCQ(r.row)
	})
}

func (r *rows) sweep(ways int, body func(g gen, mask simd.Mask)) {
	r.column = simd.Copy(simd.Imm(0))
	r.Sweep(simd.Copy(r.field("length")), ways, func(vectors int, mask simd.Mask) {
		body(gen{r.ISA, vectors, 4}, mask)
		build.ADDQ(simd.Imm(vectors*r.Bytes()), r.column)
	})
}

func (r *rows) at(base reg.Register, i int) operand.Mem {
	return operand.Mem{Base: base, Index: r.column, Scale: 1, Disp: i * r.Bytes()}
}

func (r *rows) load(g gen, mask simd.Mask, base reg.Register) val {
	return g.each(func(i int) operand.Op { return r.Operand(mask, r.at(base, i)) })
}

func (r *rows) store(mask simd.Mask, v val) {
	for i, x := range v {
		r.Store(mask, vector(x), r.at(r.dst, i))
	}
}

func (f fold) emit(s simd.ISA) {
	r, one := newRows(s, f.name), gen{s, 1, 4}
	r.each(func() {
		var shift operand.Op
		if f.term != nil {
			shift = s.Broadcast(r.perRow("shift"))
		}
		all := gen{s, f.ways, 4}
		totals := all.clone(all.num(f.identity))
		r.sweep(f.ways, func(g gen, mask simd.Mask) {
			x := r.load(g, mask, r.src)
			if f.term != nil {
				var stored val
				x, stored = f.term(g, g.sub(x, g.all(shift)))
				r.store(mask, stored)
			}
			if mask != nil {
				x = g.pick(val{mask}, x, g.num(f.identity))
			}
			f.combine(g, totals, x)
		})
		for i := 1; i < f.ways; i++ {
			f.combine(one, totals, totals[i:i+1])
		}
		build.VMOVSS(f.lanes(one, totals[:1]), r.perRow("result"))
	})
	s.Return()
}

func (f fold) combine(g gen, totals, x val) {
	if !f.keepsNaN {
		for i := range x {
			emit(f.opcode, x[i], totals[i], totals[i])
		}
		return
	}
	x = g.inRegister(x)
	nan := g.isNaN(x)
	for i := range x {
		emit(f.opcode, totals[i], x[i], totals[i]) // which keeps a NaN that the total has
		g.Select(nan[i].(reg.Register), x[i], vector(totals[i]), vector(totals[i]))
	}
}

// lanes folds the lanes of one vector.
func (f fold) lanes(g gen, total val) reg.Register {
	var nans reg.Register
	if f.keepsNaN {
		nans = g.Fold(build.VORPS, vector(g.pick(g.isNaN(total), total, g.num(0))[0]))
	}
	result := g.Fold(func(operands ...operand.Op) { emit(f.opcode, operands...) }, vector(total[0]))
	if f.keepsNaN {
		build.VORPS(nans, result, result)
	}
	return result
}

// spread fills each row with its shift.
func spread(s simd.ISA) {
	r := newRows(s, "spread")
	r.each(func() {
		value := s.Broadcast(r.perRow("shift"))
		r.sweep(4, func(g gen, mask simd.Mask) { r.store(mask, g.all(value)) })
	})
	s.Return()
}

// normalize stores (x - the row's shift) * the row's factor, then times scale and plus bias.
func normalize(s simd.ISA) {
	r := newRows(s, "normalize")
	scale, bias := simd.Copy(r.field("scale")), simd.Copy(r.field("bias"))
	variant := func(vectors int) func() {
		return func() {
			r.each(func() {
				shift, factor := s.Broadcast(r.perRow("shift")), s.Broadcast(r.perRow("factor"))
				r.sweep(4, func(g gen, mask simd.Mask) {
					y := g.mul(g.sub(r.load(g, mask, r.src), g.all(shift)), g.all(factor))
					if vectors > 0 {
						y = g.mul(y, r.load(g, mask, scale))
					}
					if vectors > 1 {
						y = g.add(y, r.load(g, mask, bias))
					}
					r.store(mask, y)
				})
			})
		}
	}
	build.TESTQ(scale, scale)
	simd.If(build.JZ, variant(0), func() {
		build.TESTQ(bias, bias)
		simd.If(build.JZ, variant(1), variant(2))
	})
	s.Return()
}
