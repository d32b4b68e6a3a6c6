package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gohal/gohal/tools/asmgen/simd"
)

// roundRows rounds rows of floats to pairs of bfloat16. An odd row ends with a zero.
func roundRows(s simd.ISA) {
	s.Func("roundRows", "func(dst, src *float32, dstStride, srcStride, rows, cols int)")
	dst, src, rows := simd.Arg("dst"), simd.Arg("src"), simd.Arg("rows")
	dstStride, srcStride := byteArg("dstStride"), byteArg("srcStride")

	rest := simd.Arg("cols")
	build.ANDQ(simd.Imm(s.Lanes-1), rest)
	pairs := simd.Copy(rest)
	build.INCQ(pairs)
	build.SHRQ(operand.U8(1), pairs)
	restFloats, restPairs := s.TailMask(rest), s.TailMask(pairs)

	simd.Repeat(rows, func() {
		from, to, left := simd.Copy(src), simd.Copy(dst), simd.Arg("cols")
		round := func(mask simd.Mask, vector int) reg.VecVirtual {
			v := s.Vec()
			s.Load(mask, simd.At(from, vector*s.Bytes()), v)
			return simd.RoundPairs(v)
		}
		for _, vectors := range []int{unroll, 1} {
			simd.While(left, vectors*s.Lanes, func() {
				for i := range vectors {
					s.Store(nil, round(nil, i), simd.At(to, i*s.Bytes()/2))
				}
				build.ADDQ(simd.Imm(vectors*s.Bytes()), from)
				build.ADDQ(simd.Imm(vectors*s.Bytes()/2), to)
			})
		}
		build.TESTQ(rest, rest)
		simd.Unless(build.JZ, func() { s.Store(restPairs, round(restFloats, 0), simd.At(to, 0)) })
		build.ADDQ(srcStride, src)
		build.ADDQ(dstStride, dst)
	})
	s.Return()
}
