package kernels

import (
	"math"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk"
)

// Gemm is a batch of products for cuBLAS, into row-major results.
type Gemm struct {
	DType                       tensor.DType // float32, or a 16-bit float
	Precision                   Precision
	Batch, Rows, Columns, Depth int
	Left, Right                 GemmOperand
	Result                      uint64
}

// GemmOperand is a batch of row-major matrices, or of column-major ones if it is Transposed.
type GemmOperand struct {
	Addr       uint64
	Transposed bool
	Pitch      int // elements between rows, or between columns
	Stride     int // elements between matrices
}

// epilogueWork is how much larger a product must be for cuBLAS to repay a separate epilogue.
const epilogueWork = 16

// libraryProduct returns what adds the product as a call of cuBLAS, or nil if that cannot do it
// or would not repay it.
func (p *plan) libraryProduct(left, right matrices, bare bool) func(to operand) {
	least, dtype := p.gpu.LibraryWork, p.in[0].DType
	if !bare {
		least *= epilogueWork
	}
	supported := dtype == tensor.Float32 || dtype == tensor.Float16 || dtype == tensor.BFloat16 && p.gpu.TensorCores()
	gemm, ok := describeGemm(left, right)
	if !supported || !ok || p.flops/2 < least {
		return nil
	}
	var multiply func(*Gemm) error
	if multiply, p.err = p.queue.Library(); multiply == nil {
		return nil
	}
	gemm.DType, gemm.Precision = dtype, p.gpu.Precision
	return func(to operand) {
		p.steps = append(p.steps, func(c *sdk.Call) error {
			gemm.Left.Addr, gemm.Right.Addr, gemm.Result = left.address(c), right.address(c), to.address(c)
			return multiply(&gemm)
		})
	}
}

func describeGemm(left, right matrices) (Gemm, bool) {
	batches := tensor.Coalesce(left.batch, right.batch)
	if batches[0].Shape.Len() == 1 { // cuBLAS picks its kernel by how the strides are aligned
		batches[0].Strides[0], batches[1].Strides[0] = 0, 0
	}
	g := Gemm{
		Batch: batches[0].Shape.Len(), Rows: left.rows, Columns: right.columns, Depth: left.columns,
		Left: gemmOperand(left, batches[0].Strides[0]), Right: gemmOperand(right, batches[1].Strides[0]),
	}
	largest := max(g.Batch, g.Rows, g.Columns, g.Depth, g.Left.Pitch, g.Right.Pitch)
	return g, len(batches[0].Shape) == 1 && min(g.Depth, g.Left.Pitch, g.Right.Pitch) > 0 && largest <= math.MaxInt32
}

// gemmOperand leaves Pitch 0 if the matrices are neither row-major nor column-major.
func gemmOperand(m matrices, stride int) GemmOperand {
	pitch := func(lines, lineStride, length, step int) int {
		switch {
		case length > 1 && step != 1:
		case lines == 1:
			return length
		case lineStride >= length:
			return lineStride
		}
		return 0
	}
	if p := pitch(m.rows, m.rowStride, m.columns, m.columnStride); p > 0 {
		return GemmOperand{Pitch: p, Stride: stride}
	}
	return GemmOperand{Transposed: true, Pitch: pitch(m.columns, m.columnStride, m.rows, m.rowStride), Stride: stride}
}

// MatMul returns what queues a product of these layouts, outside any program, and the scratch
// that it needs. It is for checking cuBLAS against the kernel.
func MatMul(gpu GPU, queue sdk.Queue, left, right, result tensor.Layout) (sdk.Func, int, error) {
	binding := &sdk.Binding{
		Op: &op.Op{Kind: op.MatMul}, In: []tensor.Layout{left, right}, Out: []tensor.Layout{result}, Queue: queue,
	}
	run, err := bind(gpu, binding, (*plan).matMul)
	return run, binding.Scratch, err
}
