// Command integer generates the register tiles of the CPU backend's 8-bit matrix product.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gohal/gohal/tools/asmgen/simd"
)

const tileRows = 6

func main() {
	simd.Generate(func(isa simd.ISA) {
		emitWords(isa)
		for rows := 1; rows <= tileRows; rows++ {
			tile{isa, rows, isa.Lanes / 4}.emit()
		}
	})
}

// emitWords turns bytes of A, sixteen at a time, into the words that a tile reads.
func emitWords(isa simd.ISA) {
	isa.Func("words", "func(dst, src *byte, blocks int, flip uint64)")
	dst, src, flip, bytes := simd.Arg("dst"), simd.Arg("src"), build.XMM(), build.YMM()
	build.VMOVQ(simd.Arg("flip"), flip)
	build.VPBROADCASTB(flip, flip)
	simd.Repeat(simd.Arg("blocks"), func() {
		build.VPXOR(simd.At(src, 0), flip, bytes.AsX())
		words := bytes.AsX()
		if !isa.Wide() {
			build.VPMOVZXBW(words, bytes)
			words = bytes
		}
		build.VMOVDQU(words, simd.At(dst, 0))
		build.ADDQ(simd.Imm(16), src)
		build.ADDQ(simd.Imm(int(words.Size())), dst)
	})
	isa.Return()
}

// tile is rows by vectors of int32 sums. Each step takes one 32-bit word of each row of A: four
// bytes with VNNI, and otherwise two int16, since VPMADDUBSW would saturate.
type tile struct {
	simd.ISA
	rows, vectors int
}

func (t tile) emit() {
	args := t.FuncOf(fmt.Sprintf("tile%d", t.rows), "tile")
	field := func(name string) reg.GPVirtual { return simd.Copy(simd.Field(args, "tile", name)) }
	sums := t.Vecs(t.rows * t.vectors)
	start := field("start")
	for i, sum := range sums {
		build.VMOVUPS(simd.At(start, i%t.vectors*t.Bytes()), sum)
	}

	a, stride, b := field("a"), field("aStride"), field("b")
	lower := build.GP64() // the fourth row, so that each row is one address
	build.LEAQ(operand.Mem{Base: a, Index: stride, Scale: 2}, lower)
	build.ADDQ(stride, lower)
	steps := field("steps")
	advance := func(count int) {
		for step := range count {
			t.step(sums, [2]reg.Register{a, lower}, stride, b, step)
		}
		build.ADDQ(simd.Imm(4*count), a)
		build.ADDQ(simd.Imm(4*count), lower)
		build.ADDQ(simd.Imm(count*t.vectors*t.packedBytes()), b)
	}
	simd.While(steps, 4, func() { advance(4) })
	simd.While(steps, 1, func() { advance(1) })

	c, cStride, rowSums, zeros := field("c"), field("cStride"), field("rowSums"), field("zeros")
	build.TESTQ(rowSums, rowSums)
	simd.Unless(build.JZ, func() {
		for i, sum := range sums {
			product := t.Broadcast(simd.At(rowSums, 4*(i/t.vectors)))
			build.VPMULLD(simd.At(zeros, i%t.vectors*t.Bytes()), product, product)
			build.VPSUBD(product, sum, sum)
		}
	})
	for row := range t.rows {
		for v := range t.vectors {
			build.VMOVUPS(sums[row*t.vectors+v], simd.At(c, v*t.Bytes()))
		}
		build.LEAQ(operand.Mem{Base: c, Index: cStride, Scale: 4}, c)
	}
	t.Return()
}

// packedBytes is the size in memory of one vector of B, which AVX2 widens as it loads.
func (t tile) packedBytes() int {
	if t.Wide() {
		return t.Bytes()
	}
	return t.Bytes() / 2
}

func (t tile) step(sums []reg.VecVirtual, a [2]reg.Register, stride, b reg.Register, step int) {
	weights := t.Vecs(t.vectors)
	for v, w := range weights {
		if at := simd.At(b, (step*t.vectors+v)*t.packedBytes()); t.Wide() {
			build.VMOVUPS(at, w)
		} else {
			build.VPMOVSXBW(at, w)
		}
	}
	for row := range t.rows {
		at := simd.At(a[row/3], 4*step)
		if row%3 > 0 {
			at = at.Idx(stride, uint8(row%3))
		}
		word := t.Broadcast(at)
		for v, w := range weights {
			if sum := sums[row*t.vectors+v]; t.Wide() {
				build.VPDPBUSD(w, word, sum)
			} else {
				pairs := t.Vec()
				build.VPMADDWD(w, word, pairs)
				build.VPADDD(pairs, sum, sum)
			}
		}
	}
}
