package main

import "fmt"

// matrixRowBytes is the length of a row of conv's type matrix.
const matrixRowBytes = 8 * 4

// transform emits the kernel that conv's type of that name describes, for any matrix of up to so many
// points a side. The matrix stays in registers, whose lanes are the factors.
type transform struct {
	*assembler
	points int

	matrix               [][]vec
	src                  gp
	srcStride, dstStride gp // in bytes
	reads, writes        gp
	dstAt, column        gp // in bytes; the first is that of the repeat
}

func (t *transform) emit() {
	t.functionOf(fmt.Sprint("transform", t.points), "transform", func() {
		t.matrix = t.grid(t.points, (t.points+lanes-1)/lanes)
		at := t.field("matrix")
		for _, row := range t.matrix {
			t.loadRow(row, at, lanes)
			t.op("ADD $%d, %v", matrixRowBytes, at)
		}
		t.src, t.dstAt = t.field("src"), t.copyOf("ZR")
		t.advance(t.src, "srcAt")
		t.srcStride, t.dstStride = t.bytes(t.field("srcStride")), t.bytes(t.field("dstStride"))
		t.reads, t.writes = t.field("reads"), t.field("writes")
		t.while(t.field("count"), 1, func() {
			t.column = t.copyOf("ZR")
			t.sweep(t.field("length"), func(used int) {
				out := t.vecs(t.points)
				t.scope(func() { t.multiply(out, used) })
				t.finish(out, used)
				t.op("ADD $%d, %v", vectorBytes, t.column)
			})
			t.advance(t.src, "srcStep")
			t.advance(t.dstAt, "dstStep")
		})
	})
}

// eachRow visits the rows whose bit is set.
func (t *transform) eachRow(rows []vec, bits, at, stride gp, used int, visit func([]vec, gp, int)) {
	for i := range rows {
		t.ifBit(bits, i, func() { visit(rows[i:i+1], at, used) })
		t.op("ADD %v, %v", stride, at)
	}
}

func (t *transform) multiply(out []vec, used int) {
	in := t.vecs(t.points)
	t.zero(in...)
	t.eachRow(in, t.reads, t.plus(t.src, t.column), t.srcStride, used, t.loadRow)
	for j, v := range in {
		product := fmlaLane
		if j == 0 {
			product = fmulLane
		}
		for i, total := range out {
			t.byLane(product, total, v, t.matrix[i][j/lanes], uint32(j%lanes))
		}
	}
}

func (t *transform) finish(out []vec, used int) {
	t.withPointer("bias", func(at gp) {
		bias := t.vec()
		t.load(bias, t.plus(at, t.column), 0, used)
		for _, v := range out {
			t.binary(fadd, v, v, bias)
		}
	})
	offset := t.plus(t.dstAt, t.column)
	results := func(name string, visit func([]vec, gp, int)) {
		t.withPointer(name, func(at gp) { t.eachRow(out, t.writes, t.plus(at, offset), t.dstStride, used, visit) })
	}
	results("residual", t.addRow)
	t.activate(out)
	results("dst", t.storeRow)
}
