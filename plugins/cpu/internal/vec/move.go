package vec

import (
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

	path  compute.Path
	copy  *Kernel
	loops func(dst, src Grid, rows, cols int)
}

// MoverOf returns the path's Mover for elements of 1, 2, 4 or 8 bytes.
func MoverOf(path compute.Path, size int) *Mover {
	m := &Mover{Size: size, path: path}
	switch size {
	case 1:
		m.copy, m.loops = Unary(path, "Copy", tensor.Uint8), copyLoops[uint8]
	case 2:
		m.copy, m.loops = Unary(path, "Copy", tensor.Uint16), copyLoops[uint16]
	case 4:
		m.copy, m.loops = Unary(path, "Copy", tensor.Uint32), copyLoops[uint32]
	default:
		m.copy, m.loops = Unary(path, "Copy", tensor.Uint64), copyLoops[uint64]
	}
	return m
}

// Fill repeats the first element of value over dst.
func (m *Mover) Fill(dst, value []byte) { m.copy.Run(dst, value[:m.Size], nil, nil) }

// Copy moves a matrix. Strides may be negative, and those of src zero.
func (m *Mover) Copy(dst, src Grid, rows, cols int) {
	if cols == 1 || dst.Col != 1 && dst.Row == 1 && rows > 1 {
		dst, src, rows, cols = dst.transposed(), src.transposed(), cols, rows
	}
	const shortRow = 32 // bytes, below which a call for each row costs more than a loop
	bytes, words := cols*m.Size, m.Size/4
	switch {
	case dst.Col != 1 || dst.Row < 0 || src.Row < 0 && src.Col != 1:
		m.loops(dst, src, rows, cols)
	case words == 1 && src.Col == 0 && src.Row == 1 && dst.Row == cols && cols >= 8:
		m.spread(asFloats(dst.Data[4*dst.Start:])[:rows*cols], asFloats(src.Data[4*src.Start:])[:rows])
	case words == 1 && src.Row == 1 && src.Col > 1 && rows >= 4 && cols >= 8,
		words > 0 && src.Row >= 0 && src.Col == 1 && bytes >= shortRow && rows > 1:
		m.path.Copy(asFloats(dst.Data[dst.Start*m.Size:]), dst.Row*words, compute.Matrix{
			Data: asFloats(src.Data[src.Start*m.Size:]),
			Rows: rows, Cols: cols * words, RowStride: src.Row * words, ColStride: src.Col,
		})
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
	r := rows{count: len(values), length: len(dst) / len(values), dst: dst, shift: values}
	rowKernelsOf(m.path).spread(noEscape(&r))
}

// copyLoops runs its inner loop along the rows, unless those are very short.
func copyLoops[T Integer](dst, src Grid, rows, cols int) {
	if cols < 8 && rows > cols {
		dst, src, rows, cols = dst.transposed(), src.transposed(), cols, rows
	}
	to, from := tensor.FromBytes[T](dst.Data), tensor.FromBytes[T](src.Data)
	for i := range rows {
		copyLine(to, from, dst.Start+i*dst.Row, src.Start+i*src.Row, dst.Col, src.Col, cols)
	}
}

//go:noinline
func copyLine[T Integer](to, from []T, d, s, dStep, sStep, n int) {
	if dStep == 1 {
		line := to[d:][:n]
		for j := range line {
			line[j] = from[s]
			s += sStep
		}
		return
	}
	for range n {
		to[d] = from[s]
		d, s = d+dStep, s+sStep
	}
}
