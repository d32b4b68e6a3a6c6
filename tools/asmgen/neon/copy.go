package main

// copyRows copies rows of at least a vector; the last vector of each overlaps the one before.
func (a *assembler) copyRows() {
	a.function("copyRows", "dst, src *float32, dstStride, srcStride, rows, cols int", func() {
		dst, src := a.arg("dst", 0), a.arg("src", 1)
		dstStride, srcStride := a.bytes(a.arg("dstStride", 2)), a.bytes(a.arg("srcStride", 3))
		rows, cols := a.arg("rows", 4), a.arg("cols", 5)
		a.while(rows, 1, func() {
			to, from, left := a.copyOf(dst), a.copyOf(src), a.copyOf(cols)
			for _, vectors := range []int{4, 1} {
				a.while(left, vectors*lanes, func() {
					row := a.vecs(vectors)
					a.loadRow(row, from, lanes)
					a.storeRow(row, to, lanes)
					a.op("ADD $%d, %v", vectors*vectorBytes, from)
					a.op("ADD $%d, %v", vectors*vectorBytes, to)
				})
			}
			last := a.vec()
			a.load(last, a.plus(from, a.bytes(left)), -vectorBytes, lanes)
			a.store(last, a.plus(to, left), -vectorBytes, lanes)
			a.op("ADD %v, %v", srcStride, src)
			a.op("ADD %v, %v", dstStride, dst)
		})
	})
}

// transpose turns eight rows of src, 4*blocks long, into eight columns of dst.
func (a *assembler) transpose() {
	a.function("transpose8", "dst, src *float32, dstStride, srcStride, blocks int", func() {
		dst, src := a.arg("dst", 0), a.arg("src", 1)
		dstStride, srcStride := a.bytes(a.arg("dstStride", 2)), a.bytes(a.arg("srcStride", 3))
		a.while(a.arg("blocks", 4), 1, func() {
			in, pairs, at := a.vecs(8), a.vecs(8), a.copyOf(src)
			for _, v := range in {
				a.load(v, at, 0, lanes)
				a.op("ADD %v, %v", srcStride, at)
			}
			for i, v := range pairs {
				a.op("VTRN%d %v.S4, %v.S4, %v.S4", 1+i%2, in[i|1], in[i&^1], v)
			}
			for i := range lanes {
				row := in[2*i:][:2]
				for half, v := range row {
					first := 4*half + i%2
					a.op("VTRN%d %v.D2, %v.D2, %v.D2", 1+i/2, pairs[first+2], pairs[first], v)
				}
				a.storeRow(row, dst, lanes)
				a.op("ADD %v, %v", dstStride, dst)
			}
			a.op("ADD $%d, %v", vectorBytes, src)
		})
	})
}

// dots multiplies x with each of count rows, eight at a time and then singly.
func (a *assembler) dots() {
	a.function("dots", "dst, x, rows *float32, dstStride, rowStride, count, depth int", func() {
		dst, rows, count := a.arg("dst", 0), a.arg("rows", 2), a.arg("count", 5)
		dstStride, rowStride := a.bytes(a.arg("dstStride", 3)), a.bytes(a.arg("rowStride", 4))
		for _, group := range []int{8, 1} {
			a.while(count, group, func() {
				sums, x, column := a.vecs(group), a.arg("x", 1), a.copyOf(rows)
				a.zero(sums...)
				a.sweep(a.arg("depth", 6), func(used int) {
					v, at := a.vec(), a.copyOf(column)
					a.load(v, x, 0, used)
					for i, w := range a.vecs(group) {
						a.load(w, at, 0, used)
						a.multiplyAdd(sums[i], v, w)
						a.op("ADD %v, %v", rowStride, at)
					}
					a.op("ADD $%d, %v", vectorBytes, x)
					a.op("ADD $%d, %v", vectorBytes, column)
				})
				for _, v := range sums {
					a.binary(faddp, v, v, v)
					a.binary(faddp, v, v, v)
					a.store(v, dst, 0, 1)
					a.op("ADD %v, %v", dstStride, dst)
					a.op("ADD %v, %v", rowStride, rows)
				}
			})
		}
	})
}
