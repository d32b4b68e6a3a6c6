// Command gemm generates the amd64 kernels of sdk/compute.
package main

import "github.com/gohal/gohal/tools/asmgen/simd"

const maxRows = 6

func main() {
	simd.Generate(func(s simd.ISA) {
		tiles(s, false)
		copyRows(s)
		dots(s)
		if s.Wide() {
			tiles(s, true)
			roundRows(s)
		} else {
			transpose(s)
		}
	})
}

func tiles(s simd.ISA, paired bool) {
	// The accumulators take three quarters of the registers.
	for vectors := 1; vectors <= s.Regs/8; vectors++ {
		for rows := 1; rows <= maxRows; rows++ {
			(&tile{ISA: s, rows: rows, vectors: vectors, panels: 1, paired: paired}).emit()
		}
	}
	for i, panels := range []int{4, 2, 2} {
		(&tile{ISA: s, rows: 1 + i, vectors: panels * s.Regs / 8, panels: panels, paired: paired}).emit()
	}
}
