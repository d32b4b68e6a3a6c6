// Command conv generates the amd64 kernels of the CPU backend's package conv.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gohal/gohal/tools/asmgen/simd"
)

func main() {
	simd.Generate(func(s simd.ISA) {
		for _, op := range []reduction{weigh, sum, largest} {
			(&stencil{function: start(s, "stencil"+string(op), "stencil"), op: op}).emit()
		}
		for _, taps := range []int{3, 5, 7} {
			for stride := 1; stride <= 2; stride++ {
				f := start(s, fmt.Sprintf("stencil%dStride%d", taps, stride), "stencil")
				(&stencil{function: f, op: weigh, taps: taps, stride: stride}).emit()
			}
		}
		transforms(s)
		blend(s)
	})
}

// function is a kernel whose arguments are the fields of a struct.
type function struct {
	simd.ISA
	args       reg.Register
	structName string
}

func start(s simd.ISA, name, structName string) function {
	return function{ISA: s, args: s.FuncOf(name, structName), structName: structName}
}

func (f function) field(name string) operand.Mem { return simd.Field(f.args, f.structName, name) }

func (f function) load(name string) reg.GPVirtual { return simd.Copy(f.field(name)) }

// bytes loads a field that counts floats.
func (f function) bytes(name string) reg.GPVirtual {
	r := f.load(name)
	build.SHLQ(operand.U8(2), r)
	return r
}

// withPointer calls body with a field's address plus offset, unless the field is nil.
func (f function) withPointer(name string, offset operand.Op, body func(reg.GPVirtual)) {
	p := f.load(name)
	build.TESTQ(p, p)
	simd.Unless(build.JZ, func() {
		build.ADDQ(offset, p)
		body(p)
	})
}

func plus(base, index reg.Register, scale uint8) reg.GPVirtual {
	r := build.GP64()
	build.LEAQ(operand.Mem{Base: base, Index: index, Scale: scale}, r)
	return r
}

// blend reads conv's samples: two int32 positions and a float32 weight.
func blend(s simd.ISA) {
	f := start(s, "blend", "blend")
	dst, src, sample := f.load("dst"), f.load("src"), f.load("samples")
	block := func(field string) reg.GPVirtual {
		index := build.GP64()
		build.MOVLQSX(simd.Field(sample, "sample", field), index)
		build.IMULQ(f.field("length"), index)
		return plus(src, index, 4)
	}
	sweep := func(low reg.Register, mix func(v reg.VecVirtual, at reg.Register, mask simd.Mask)) {
		at := simd.Copy(simd.Imm(0))
		f.Sweep(f.load("length"), 1, func(_ int, mask simd.Mask) {
			v := f.Vec()
			f.Load(mask, operand.Mem{Base: low, Index: at, Scale: 1}, v)
			mix(v, at, mask)
			f.Store(mask, v, operand.Mem{Base: dst, Index: at, Scale: 1})
			build.ADDQ(simd.Imm(f.Bytes()), at)
		})
	}
	simd.Repeat(f.load("count"), func() {
		low, weight := block("low"), simd.Field(sample, "sample", "weight")
		build.CMPL(weight, operand.U8(0))
		simd.If(build.JEQ, func() {
			sweep(low, func(reg.VecVirtual, reg.Register, simd.Mask) {})
		}, func() {
			high, toward, away := block("high"), f.Broadcast(weight), f.Broadcast(f.Const(1))
			build.VSUBPS(toward, away, away)
			sweep(low, func(v reg.VecVirtual, at reg.Register, mask simd.Mask) {
				build.VMULPS(away, v, v)
				build.VFMADD231PS(f.Operand(mask, operand.Mem{Base: high, Index: at, Scale: 1}), toward, v)
			})
		})
		build.ADDQ(f.bytes("length"), dst)
		build.ADDQ(simd.Imm(12), sample)
	})
	f.Return()
}
