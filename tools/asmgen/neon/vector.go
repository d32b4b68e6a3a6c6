package main

import "fmt"

const (
	lanes       = 4
	vectorBytes = 4 * lanes
	vectorCount = 32
)

// vec is a vector register.
type vec uint32

func (v vec) String() string { return fmt.Sprintf("V%d", uint32(v)) }

func (a *assembler) vec() vec {
	if a.nextVec == vectorCount {
		panic("out of vector registers")
	}
	a.nextVec++
	return a.nextVec - 1
}

func (a *assembler) vecs(n int) []vec {
	vs := make([]vec, n)
	for i := range vs {
		vs[i] = a.vec()
	}
	return vs
}

// grid returns rows of new registers.
func (a *assembler) grid(rows, cols int) [][]vec {
	g := make([][]vec, rows)
	for i := range g {
		g[i] = a.vecs(cols)
	}
	return g
}

// instruction is one on four floats that Go's assembler lacks. It is emitted as a word, with Arm's
// spelling in a comment. The destination comes first, here too.
type instruction struct {
	name string
	bits uint32
}

// Both fmax and fmin keep a NaN, as Go's max and min do.
var (
	fadd     = instruction{"fadd", 0x4e20d400}
	faddp    = instruction{"faddp", 0x6e20d400}
	fmul     = instruction{"fmul", 0x6e20dc00}
	fmax     = instruction{"fmax", 0x4e20f400}
	fmin     = instruction{"fmin", 0x4ea0f400}
	fcmlt    = instruction{"fcmlt", 0x4ea0e800}
	fmlaLane = instruction{"fmla", 0x4f801000}
	fmulLane = instruction{"fmul", 0x4f809000}
)

func (a *assembler) word(i instruction, d, n vec, lastBits uint32, last string) {
	a.op("WORD $0x%08x // %s v%d.4s, v%d.4s, %s", i.bits|lastBits|uint32(n<<5|d), i.name, d, n, last)
}

func (a *assembler) binary(i instruction, d, n, m vec) {
	a.word(i, d, n, uint32(m)<<16, fmt.Sprintf("v%d.4s", m))
}

// byLane takes one lane of m for all four.
func (a *assembler) byLane(i instruction, d, n, m vec, lane uint32) {
	a.word(i, d, n, lane&1<<21|uint32(m)<<16|lane>>1<<11, fmt.Sprintf("v%d.s[%d]", m, lane))
}

// negative fills the lanes of d in which n is below zero with ones.
func (a *assembler) negative(d, n vec) { a.word(fcmlt, d, n, 0, "#0.0") }

func (a *assembler) multiplyAdd(d, n, m vec) { a.op("VFMLA %v.S4, %v.S4, %v.S4", m, n, d) }

func (a *assembler) move(d, n vec) { a.op("VMOV %v.B16, %v.B16", n, d) }

func (a *assembler) zero(vs ...vec) {
	for _, v := range vs {
		a.op("VMOVI $0, %v.B16", v)
	}
}

// moves holds, by the lanes that are used, the instruction for all of them but a third.
var moves = [...]string{1: "FMOVS", 2: "FMOVD", 3: "FMOVD", 4: "FMOVQ"}

// load reads the first lanes of v, and clears the rest.
func (a *assembler) load(v vec, base gp, offset, used int) {
	a.op("%s %d(%v), F%d", moves[used], offset, base, v)
	a.thirdLane("VLD1 (%[1]v), %[2]v.S[2]", v, base, offset, used)
}

// store writes the first lanes of v.
func (a *assembler) store(v vec, base gp, offset, used int) {
	a.op("%s F%d, %d(%v)", moves[used], v, offset, base)
	a.thirdLane("VST1 %[2]v.S[2], (%[1]v)", v, base, offset, used)
}

func (a *assembler) thirdLane(format string, v vec, base gp, offset, used int) {
	if used == 3 {
		a.scope(func() {
			at := a.gp()
			a.op("ADD $%d, %v, %v", offset+8, base, at)
			a.op(format, at, v)
		})
	}
}

// loadRow reads vectors that follow one another. Only the last may be partial.
func (a *assembler) loadRow(row []vec, base gp, used int) {
	for j := 0; j < len(row); j++ {
		if j+1 < len(row) && usedIn(row, j+1, used) == lanes {
			a.op("FLDPQ %d(%v), (F%d, F%d)", j*vectorBytes, base, row[j], row[j+1])
			j++
		} else {
			a.load(row[j], base, j*vectorBytes, usedIn(row, j, used))
		}
	}
}

func (a *assembler) storeRow(row []vec, base gp, used int) {
	for j, v := range row {
		a.store(v, base, j*vectorBytes, usedIn(row, j, used))
	}
}

// addRow adds what is in memory to a row.
func (a *assembler) addRow(row []vec, base gp, used int) {
	a.scope(func() {
		addend := a.vec()
		for j, v := range row {
			a.load(addend, base, j*vectorBytes, usedIn(row, j, used))
			a.binary(fadd, v, v, addend)
		}
	})
}

func usedIn(row []vec, j, last int) int {
	if j == len(row)-1 {
		return last
	}
	return lanes
}

// repeatFirst copies the first row to the others.
func (a *assembler) repeatFirst(rows [][]vec) {
	for _, row := range rows[1:] {
		for j, v := range row {
			a.move(v, rows[0][j])
		}
	}
}
