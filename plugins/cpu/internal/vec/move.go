package vec

import (
	"unsafe"

	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk/compute"
)

// Grid places element (i, j) of a matrix at number Start + i*Row + j*Col of Data.
type Grid struct {
	Data            []byte
	Start, Row, Col int
}

func (g Grid) transposed() Grid { return Grid{g.Data, g.Start, g.Col, g.Row} }

// Mover copies elements of one size.
type Mover struct {
	Size int

	path      compute.Path
	rows      *Rows
	transpose routine
	copy      *Kernel
	loops     func(dst, src Grid, rows, cols int)
}

// MoverOf returns the path's Mover for elements of 1, 2, 4 or 8 bytes.
func MoverOf(path compute.Path, size int) *Mover {
	t := [...]tensor.DType{tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64}[log2(size)]
	loops := [...]func(Grid, Grid, int, int){copyLoops[uint8], copyLoops[uint16], copyLoops[uint32], copyLoops[uint64]}
	return &Mover{size, path, RowsOf(path), rowRoutine(path, "Transpose", t), Unary(path, "Copy", t), loops[log2(size)]}
}

// Fill repeats the first element of value over dst.
func (m *Mover) Fill(dst, value []byte) { m.copy.Run(dst, value[:m.Size], nil, nil) }

// Copy moves a matrix. Strides may be negative, and those of src zero.
func (m *Mover) Copy(dst, src Grid, rows, cols int) {
	if cols == 1 || dst.Col != 1 && dst.Row == 1 && rows > 1 {
		dst, src, rows, cols = dst.transposed(), src.transposed(), cols, rows
	}
	const shortRow = 32 // bytes, below which a call for each row costs more than a loop
	bytes, floats := cols*m.Size, m.Size/4
	switch {
	case dst.Col != 1 || dst.Row < 0 || src.Row < 0 && src.Col != 1:
		m.loops(dst, src, rows, cols)
	case floats == 1 && src.Col == 0 && src.Row == 1 && dst.Row == cols && cols >= 8:
		m.spread(asFloats(dst.Data[4*dst.Start:])[:rows*cols], asFloats(src.Data[4*src.Start:])[:rows])
	case floats == 1 && src.Row == 1 && src.Col > 1 && rows >= 4 && cols >= 8,
		floats > 0 && src.Row >= 0 && src.Col == 1 && bytes >= shortRow && rows > 1:
		m.path.Copy(asFloats(dst.Data[dst.Start*m.Size:]), dst.Row*floats, compute.Matrix{
			Data: asFloats(src.Data[src.Start*m.Size:]),
			Rows: rows, Cols: cols * floats, RowStride: src.Row * floats, ColStride: src.Col,
		})
	case m.transpose != 0 && src.Row == 1 && src.Col > 1 && rows*m.Size >= 16 && cols >= 8:
		m.transposeBlocks(dst, src, rows, cols)
	case src.Col == 1 && bytes >= shortRow:
		for i := range rows {
			copy(dst.Data[(dst.Start+i*dst.Row)*m.Size:][:bytes], src.Data[(src.Start+i*src.Row)*m.Size:][:bytes])
		}
	case src.Col == 0 && cols >= shortRow:
		for i := range rows {
			m.Fill(dst.Data[(dst.Start+i*dst.Row)*m.Size:][:bytes], src.Data[(src.Start+i*src.Row)*m.Size:])
		}
	default:
		m.loops(dst, src, rows, cols)
	}
}

// spread fills each row of dst with one of the values.
func (m *Mover) spread(dst, values []float32) {
	m.rows.run(spread, &rows{count: len(values), length: len(dst) / len(values), dst: dst, shift: values})
}

// transposeBlocks covers ragged edges with blocks that overlap their neighbours.
func (m *Mover) transposeBlocks(dst, src Grid, height, width int) {
	const blockWidth = 8
	blockHeight := 16 / m.Size
	_ = dst.Data[(dst.Start+(height-1)*dst.Row+width)*m.Size-1]
	_ = src.Data[(src.Start+height+(width-1)*src.Col)*m.Size-1]
	r := rows{dstStride: dst.Row * m.Size, srcStride: src.Col * m.Size}
	for i := 0; i < height; i += blockHeight {
		i = min(i, height-blockHeight)
		for j := 0; j < width; j += r.count * blockWidth {
			j = min(j, width-blockWidth)
			r.count = (width - j) / blockWidth
			r.dst, r.src = asFloats(dst.Data[(dst.Start+i*dst.Row+j)*m.Size:]), asFloats(src.Data[(src.Start+i+j*src.Col)*m.Size:])
			callRows(m.transpose, &r)
		}
	}
}

func asFloats(data []byte) []float32 { return tensor.FromBytes[float32](data) }

// copyLoops runs its inner loop along the rows, unless those are very short.
func copyLoops[T Integer](dst, src Grid, rows, cols int) {
	if cols < 8 && rows > cols {
		dst, src, rows, cols = dst.transposed(), src.transposed(), cols, rows
	}
	to, from := tensor.FromBytes[T](dst.Data), tensor.FromBytes[T](src.Data)
	for i := range rows {
		d, s := dst.Start+i*dst.Row, src.Start+i*src.Row
		to[d+(cols-1)*dst.Col] = from[s+(cols-1)*src.Col] // which checks the bounds for all
		copyLine(&to[d], &from[s], dst.Col, src.Col, cols-1)
	}
}

// copyLine needs one more element after the n that it copies, for its pointers to stay valid.
//
//go:noinline
func copyLine[T Integer](to, from *T, toStep, fromStep, n int) {
	toStep, fromStep = toStep*int(unsafe.Sizeof(*to)), fromStep*int(unsafe.Sizeof(*to))
	d, s := unsafe.Pointer(to), unsafe.Pointer(from)
	for ; n >= 2; n -= 2 {
		*(*T)(d), *(*T)(unsafe.Add(d, toStep)) = *(*T)(s), *(*T)(unsafe.Add(s, fromStep))
		d, s = unsafe.Add(d, 2*toStep), unsafe.Add(s, 2*fromStep)
	}
	if n > 0 {
		*(*T)(d) = *(*T)(s)
	}
}
