package simd

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Neither avo nor Go's assembler knows AVX512-BF16. These instructions go through avo by name, so
// that it gives them registers, and are then spelled as bytes.
const (
	dotPairs   = "VDPBF16PS"
	roundPairs = "VCVTNEPS2BF16"
)

// DotPairs adds to each lane of sum the two products of that lane's bfloat16 values in a and b.
// All three are 512 bits wide.
func DotPairs(a, b, sum reg.VecVirtual) {
	addBFloat16(dotPairs, []operand.Op{a, b, sum}, []operand.Op{a, b, sum}, sum)
}

// RoundPairs rounds 16 floats to bfloat16, with ties to even and denormals as zero, and returns
// them in a new 256-bit register.
func RoundPairs(src reg.VecVirtual) reg.VecVirtual {
	dst := build.YMM()
	addBFloat16(roundPairs, []operand.Op{src, dst}, []operand.Op{src}, dst)
	return dst
}

func addBFloat16(name string, operands, inputs []operand.Op, output operand.Op) {
	build.Instruction(&ir.Instruction{
		Opcode: name, Operands: operands, Inputs: inputs, Outputs: []operand.Op{output}, ISA: []string{"AVX512BF16"},
	})
}

var (
	bfloat16Instruction = regexp.MustCompile(`(` + dotPairs + `|` + roundPairs + `) +(Z(\d+), (?:Z(\d+), )?[YZ](\d+))`)
	bfloat16Opcodes     = map[string]uint32{dotPairs: 0x52, roundPairs: 0x72}
)

// encodeBFloat16 replaces the instructions with their encodings, which are EVEX.512.F3.0F38.W0.
func encodeBFloat16(assembly string) string {
	return bfloat16Instruction.ReplaceAllStringFunc(assembly, func(text string) string {
		match := bfloat16Instruction.FindStringSubmatch(text)
		number := func(i int) uint32 {
			n, _ := strconv.Atoi(match[i]) // a missing register is encoded as the first
			return uint32(n)
		}
		rm, second, dst := number(3), number(4), number(5)
		const escape, map0F38, prefixF3, wide = 0x62, 0b10, 0b110, 0x40
		p0 := (^dst>>3&1)<<7 | (^rm>>3&3)<<5 | ^dst&16 | map0F38
		p1 := (^second&15)<<3 | prefixF3
		p2 := wide | (^second&16)>>1
		modRM := 0xc0 | (dst&7)<<3 | rm&7
		return fmt.Sprintf("LONG $0x%08x; WORD $0x%04x // %s %s",
			escape|p0<<8|p1<<16|p2<<24, bfloat16Opcodes[match[1]]|modRM<<8, match[1], match[2])
	})
}
