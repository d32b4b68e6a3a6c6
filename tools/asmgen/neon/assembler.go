package main

import (
	"fmt"
	"strings"
)

// gp is a general register.
type gp int

func (r gp) String() string { return fmt.Sprintf("R%d", int(r)) }

// Go keeps the platform's register, and those from its assembler's temporary on.
const platformRegister, firstReserved gp = 18, 27

// assembler collects functions. It hands out registers in order, and takes them back at the end of a scope.
type assembler struct {
	text, stubs strings.Builder
	labels      int
	nextGP      gp
	nextVec     vec

	args       gp // points to a struct
	structName string
}

func (a *assembler) op(format string, operands ...any) {
	fmt.Fprintf(&a.text, "\t"+format+"\n", operands...)
}

// function emits a function whose arguments take a word each.
func (a *assembler) function(name, params string, body func()) {
	a.labels, a.nextGP, a.nextVec = 0, 0, 0
	fmt.Fprintf(&a.stubs, "\n//go:noescape\nfunc %sNEON(%s)\n", name, params)
	fmt.Fprintf(&a.text, "\nTEXT ·%sNEON(SB), NOSPLIT, $0-%d\n", name, 8*(1+strings.Count(params, ",")))
	body()
	a.op("RET")
}

// functionOf emits a function whose arguments are the fields of a struct.
func (a *assembler) functionOf(name, structName string, body func()) {
	a.function(name, "args *"+structName, func() {
		a.args, a.structName = a.arg("args", 0), structName
		body()
	})
}

func (a *assembler) scope(body func()) {
	nextGP, nextVec := a.nextGP, a.nextVec
	body()
	a.nextGP, a.nextVec = nextGP, nextVec
}

func (a *assembler) gp() gp {
	if a.nextGP == platformRegister {
		a.nextGP++
	}
	if a.nextGP == firstReserved {
		panic("out of general registers")
	}
	a.nextGP++
	return a.nextGP - 1
}

// copyOf moves an operand into a new register.
func (a *assembler) copyOf(operand any) gp {
	r := a.gp()
	a.op("MOVD %v, %v", operand, r)
	return r
}

func (a *assembler) arg(name string, index int) gp {
	return a.copyOf(fmt.Sprintf("%s+%d(FP)", name, 8*index))
}

func (a *assembler) field(name string) gp {
	return a.copyOf(fmt.Sprintf("%s_%s(%v)", a.structName, name, a.args))
}

// bytes turns a count of floats into one of bytes.
func (a *assembler) bytes(r gp) gp {
	a.op("LSL $2, %v", r)
	return r
}

// advance adds a field that counts floats to a pointer.
func (a *assembler) advance(pointer gp, name string) {
	a.scope(func() { a.op("ADD %v<<2, %v", a.field(name), pointer) })
}

// plus returns x+y in a new register.
func (a *assembler) plus(x, y gp) gp {
	r := a.gp()
	a.op("ADD %v, %v, %v", y, x, r)
	return r
}

func (a *assembler) label() string {
	a.labels++
	return fmt.Sprint("l", a.labels)
}

func (a *assembler) mark(label string) { fmt.Fprintf(&a.text, "%s:\n", label) }

// unless skips body if branch, an instruction that lacks only its target, is taken.
func (a *assembler) unless(branch string, body func()) {
	end := a.label()
	a.op("%s %s", branch, end)
	a.scope(body)
	a.mark(end)
}

func (a *assembler) ifBit(r gp, bit int, body func()) {
	a.unless(fmt.Sprintf("TBZ $%d, %v,", bit, r), body)
}

// withPointer calls body with a field's address, unless that is nil.
func (a *assembler) withPointer(name string, body func(gp)) {
	a.scope(func() {
		p := a.field(name)
		a.unless(fmt.Sprintf("CBZ %v,", p), func() { body(p) })
	})
}

// while runs body and takes step from count, for as long as count has that much.
func (a *assembler) while(count gp, step int, body func()) {
	a.op("SUBS $%d, %v", step, count)
	a.unless("BLT", func() {
		again := a.label()
		a.mark(again)
		body()
		a.op("SUBS $%d, %v", step, count)
		a.op("BGE %s", again)
	})
	a.op("ADD $%d, %v", step, count)
}

// withLanes emits body for each number of lanes from most down to 1, and runs the one that count names.
// NEON has no masks, so a partial vector needs instructions of its own.
func (a *assembler) withLanes(count gp, most int, body func(used int)) {
	end := a.label()
	for used := most; used > 0; used-- {
		a.op("CMP $%d, %v", used, count)
		a.unless("BNE", func() {
			body(used)
			a.op("B %s", end)
		})
	}
	a.mark(end)
}

// sweep covers count floats with whole vectors, and then perhaps a partial one.
func (a *assembler) sweep(count gp, body func(used int)) {
	a.while(count, lanes, func() { body(lanes) })
	a.withLanes(count, lanes-1, body)
}
