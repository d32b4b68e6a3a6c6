package main

import (
	"fmt"
	"slices"
)

const unroll = 4

// tile emits the kernel for one shape of register tile; compute's type tiles describes its work.
type tile struct {
	*assembler
	rows, vectors int
	panels        int // that the vectors are spread over

	a                []gp // the start of each row
	row, column      gp   // of the tile; the column is in bytes
	ahead, lastLanes gp
	sums             [][]vec // [row][vector]
}

func (t *tile) emit() {
	t.functionOf(fmt.Sprintf("tiles%dx%d", t.rows, t.vectors), "tiles", func() {
		t.ahead, t.lastLanes, t.row = t.field("ahead"), t.field("lastLanes"), t.copyOf("ZR")
		t.sums = t.grid(t.rows, t.vectors)
		t.while(t.field("down"), 1, func() {
			t.findRows()
			t.column = t.copyOf("ZR")
			panel := t.field("b")
			t.while(t.field("across"), 1, func() {
				t.start()
				t.scope(func() { t.multiply(t.takePanels(panel)) })
				t.finish()
				t.op("ADD $%d, %v", t.vectors*vectorBytes, t.column)
			})
			t.op("ADD $%d, %v", t.rows, t.row)
		})
	})
}

func (t *tile) findRows() {
	for range t.rows {
		t.a = append(t.a, t.gp())
	}
	found := t.label()
	t.scope(func() {
		base := t.field("a")
		t.withPointer("starts", func(starts gp) {
			t.op("ADD %v<<2, %v", t.row, starts)
			for i, a := range t.a {
				t.op("MOVW %d(%v), %v", 4*i, starts, a)
				t.op("ADD %v<<2, %v, %v", a, base, a)
			}
			t.op("B %s", found)
		})
		stride := t.bytes(t.field("aStride"))
		t.op("MADD %v, %v, %v, %v", stride, base, t.row, t.a[0])
		for i, a := range t.a[1:] {
			t.op("ADD %v, %v, %v", stride, t.a[i], a)
		}
	})
	t.mark(found)
}

func (t *tile) start() {
	t.zero(t.sums[0]...)
	t.withPointer("bias", func(bias gp) {
		t.op("ADD %v, %v", t.column, bias)
		t.withLanes(t.lastLanes, lanes, func(used int) { t.loadRow(t.sums[0], bias, used) })
	})
	t.repeatFirst(t.sums)
}

// takePanels returns the tile's panels, and moves next past them.
func (t *tile) takePanels(next gp) (panels []gp) {
	for range t.panels {
		panels = append(panels, t.copyOf(next))
		t.advance(next, "panelStride")
	}
	return panels
}

func (t *tile) multiply(panels []gp) {
	stride, offsets, k := t.bytes(t.field("bStride")), t.field("offsets"), t.field("depth")
	step := func() { t.step(offsets, panels, stride) }
	aheadStep := t.field("aheadStep")
	t.while(k, unroll, func() {
		if t.panels == 1 {
			t.op("PRFM (%v), PLDL2KEEP", t.ahead)
			t.op("ADD %v, %v", aheadStep, t.ahead)
		}
		for range unroll {
			t.scope(step)
		}
	})
	t.while(k, 1, step)
}

// step adds the outer product of one column of A and one row of B.
func (t *tile) step(offsets gp, panels []gp, stride gp) {
	index, weights := t.gp(), t.vecs(t.vectors/t.panels)
	t.op("MOVW.P 4(%v), %v", offsets, index)
	// The tallest tiles lack registers for a whole column, so later rows take over those of the first.
	column := t.vecs(min(t.rows, int(vectorCount-t.nextVec)))
	fetch := func(i int) { t.op("FMOVS (%v)(%v<<2), F%d", t.a[i], index, column[i%len(column)]) }
	for i := range column {
		fetch(i)
	}
	for p, b := range panels {
		t.loadRow(weights, b, lanes)
		t.op("ADD %v, %v", stride, b)
		for i, sums := range t.sums {
			for j, w := range weights {
				t.byLane(fmlaLane, sums[p*len(weights)+j], w, column[i%len(column)], 0)
			}
			if later := i + len(column); later < t.rows {
				fetch(later)
			}
		}
	}
}

func (t *tile) finish() {
	t.eachRow("addend", t.addRow)
	t.activate(slices.Concat(t.sums...))
	t.eachRow("c", t.storeRow)
}

// eachRow pairs the rows of sums with their places in the matrix that a field names, unless it is nil.
func (t *tile) eachRow(matrix string, visit func(row []vec, at gp, used int)) {
	t.withPointer(matrix, func(at gp) {
		stride := t.bytes(t.field(matrix + "Stride"))
		t.op("MADD %v, %v, %v, %v", stride, at, t.row, at)
		t.op("ADD %v, %v", t.column, at)
		t.withLanes(t.lastLanes, lanes, func(used int) {
			for i, row := range t.sums {
				if i > 0 {
					t.op("ADD %v, %v", stride, at)
				}
				visit(row, at, used)
			}
		})
	})
}
