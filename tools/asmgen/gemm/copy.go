package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gohal/gohal/tools/asmgen/simd"
)

func byteArg(name string) reg.Register {
	r := simd.Arg(name)
	build.SHLQ(operand.U8(2), r)
	return r
}

// copyRows copies rows of at least a vector; the last vector of each overlaps the one before.
func copyRows(s simd.ISA) {
	s.Func("copyRows", "func(dst, src *float32, dstStride, srcStride, rows, cols int)")
	dst, src, rows := simd.Arg("dst"), simd.Arg("src"), simd.Arg("rows")
	dstStride, srcStride, last := byteArg("dstStride"), byteArg("srcStride"), byteArg("cols")
	build.SUBQ(simd.Imm(s.Bytes()), last)
	move := func(at reg.Register) {
		v := s.Vec()
		build.VMOVUPS(operand.Mem{Base: src, Index: at, Scale: 1}, v)
		build.VMOVUPS(v, operand.Mem{Base: dst, Index: at, Scale: 1})
	}
	simd.Repeat(rows, func() {
		at, next := simd.Copy(simd.Imm(0)), simd.Label("next")
		simd.Mark(next)
		move(at)
		build.ADDQ(simd.Imm(s.Bytes()), at)
		build.CMPQ(at, last)
		build.JL(next)
		move(last)
		build.ADDQ(srcStride, src)
		build.ADDQ(dstStride, dst)
	})
	s.Return()
}

// transpose turns eight rows of src, 4*blocks long, into eight columns of dst.
func transpose(s simd.ISA) {
	s.Func("transpose8", "func(dst, src *float32, dstStride, srcStride, blocks int)")
	dst, src, blocks := simd.Arg("dst"), simd.Arg("src"), simd.Arg("blocks")
	dstStride, srcStride := byteArg("dstStride"), byteArg("srcStride")
	simd.Repeat(blocks, func() {
		// Register i holds rows i and i+4, so no shuffle has to cross its halves.
		in, pairs, at := s.Vecs(4), s.Vecs(4), simd.Copy(src)
		for _, v := range in {
			build.VMOVUPS(simd.At(at, 0), v.AsX())
			build.VINSERTF128(operand.U8(1), operand.Mem{Base: at, Index: srcStride, Scale: 4}, v, v)
			build.ADDQ(srcStride, at)
		}
		for i := range 2 {
			build.VUNPCKLPS(in[2*i+1], in[2*i], pairs[i])
			build.VUNPCKHPS(in[2*i+1], in[2*i], pairs[2+i])
		}
		for i, v := range in {
			build.VSHUFPS([]operand.U8{0x44, 0xee}[i%2], pairs[i|1], pairs[i&^1], v)
			build.VMOVUPS(v, simd.At(dst, 0))
			build.ADDQ(dstStride, dst)
		}
		build.ADDQ(simd.Imm(16), src)
	})
	s.Return()
}

// dots multiplies x with each of count rows, eight at a time and then singly.
func dots(s simd.ISA) {
	s.Func("dots", "func(dst, x, rows *float32, dstStride, rowStride, count, depth int)")
	dst, rows, count := simd.Arg("dst"), simd.Arg("rows"), simd.Arg("count")
	dstStride, rowStride := byteArg("dstStride"), byteArg("rowStride")
	for _, group := range []int{8, 1} {
		simd.While(count, group, func() {
			sums := s.Vecs(group)
			for _, sum := range sums {
				s.Zero(sum)
			}
			x, column := simd.Arg("x"), simd.Copy(rows)
			s.Sweep(simd.Arg("depth"), 1, func(_ int, mask simd.Mask) {
				v, at := s.Vec(), simd.Copy(column)
				s.Load(mask, simd.At(x, 0), v)
				for _, sum := range sums {
					build.VFMADD231PS(s.Operand(mask, simd.At(at, 0)), v, sum)
					build.ADDQ(rowStride, at)
				}
				build.ADDQ(simd.Imm(s.Bytes()), x)
				build.ADDQ(simd.Imm(s.Bytes()), column)
			})
			for _, sum := range sums {
				build.VMOVSS(s.Fold(build.VADDPS, sum), simd.At(dst, 0))
				build.ADDQ(dstStride, dst)
				build.ADDQ(rowStride, rows)
			}
		})
	}
	s.Return()
}
