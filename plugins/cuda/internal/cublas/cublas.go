//go:build linux && amd64

// Package cublas calls the one matrix product of cuBLAS that the backend uses. A handle's calls
// need its CUDA context to be current.
package cublas

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/plugins/cuda/internal/kernels"
	"github.com/gohal/gohal/plugins/cuda/internal/toolkit"
)

// WorkspaceSize is what cuBLAS's manual recommends for Hopper and later.
const WorkspaceSize = 32 << 20

// Values from cublas_api.h and library_types.h.
const (
	statusAllocFailed        = 3
	defaultAlgorithm         = -1
	disallowReducedReduction = 16 // so that 16-bit products always add up in float32
)

var (
	dataTypes    = map[hal.DType]int32{hal.Float32: 0, hal.Float16: 2, hal.BFloat16: 14}
	computeTypes = map[kernels.Precision]int32{kernels.Exact: 68, kernels.Half: 75, kernels.TF32: 77}
	operations   = map[bool]int32{false: 0, true: 1}
)

// Library is a loaded cuBLAS.
type Library struct {
	api struct {
		Create       func(handle *uintptr) int32                         `symbol:"cublasCreate_v2"`
		Destroy      func(handle uintptr) int32                          `symbol:"cublasDestroy_v2"`
		SetStream    func(handle, stream uintptr) int32                  `symbol:"cublasSetStream_v2"`
		SetWorkspace func(handle uintptr, memory uint64, size int) int32 `symbol:"cublasSetWorkspace_v2"`
		SetMathMode  func(handle uintptr, mode int32) int32              `symbol:"cublasSetMathMode"`
		StatusString func(status int32) string                           `symbol:"cublasGetStatusString"`
		Gemm         func(handle uintptr, transA, transB, m, n, k int32, alpha *float32,
			a uint64, aType, lda int32, strideA int64, b uint64, bType, ldb int32, strideB int64, beta *float32,
			c uint64, cType, ldc int32, strideC int64, batch, compute, algorithm int32,
		) int32 `symbol:"cublasGemmStridedBatchedEx"`
	}
}

// Load finds cuBLAS as [toolkit.Library.Open] does.
func Load(folders string, driverMajor int) (*Library, error) {
	library, err := toolkit.Library{Name: "cublas", Companion: "libcublasLt.so"}.Open(folders, driverMajor)
	if err != nil {
		return nil, err
	}
	l := &Library{}
	return l, toolkit.Bind(library, &l.api)
}

func (l *Library) check(action string, status int32) error {
	code := hal.ErrInternal
	switch status {
	case 0:
		return nil
	case statusAllocFailed:
		code = hal.ErrOutOfMemory
	}
	return code.Errorf("cuBLAS: %s: %s", action, l.api.StatusString(status))
}

// Handle queues products on one stream.
type Handle struct {
	*Library
	handle    uintptr
	one, zero float32
}

// NewHandle takes a workspace of its own, so that cuBLAS allocates nothing while a graph is captured.
func (l *Library) NewHandle(stream uintptr, workspace uint64) (*Handle, error) {
	h := &Handle{Library: l, one: 1}
	if err := l.check("starting", l.api.Create(&h.handle)); err != nil {
		return nil, err
	}
	status := l.api.SetStream(h.handle, stream) // first, because it resets the workspace
	if status == 0 {
		status = l.api.SetWorkspace(h.handle, workspace, WorkspaceSize)
	}
	if status == 0 {
		status = l.api.SetMathMode(h.handle, disallowReducedReduction)
	}
	if status != 0 {
		l.api.Destroy(h.handle)
		return nil, l.check("setting up", status)
	}
	return h, nil
}

// Close frees the handle.
func (h *Handle) Close() error { return h.check("closing", h.api.Destroy(h.handle)) }

// Multiply queues a product. cuBLAS is column-major, so it is asked for the transposed result:
// the right operand times the left.
func (h *Handle) Multiply(g *kernels.Gemm) error {
	a, b, dtype, compute := g.Right, g.Left, dataTypes[g.DType], computeTypes[kernels.Exact]
	if g.DType == hal.Float32 {
		compute = computeTypes[g.Precision]
	}
	return h.check("multiplying", h.api.Gemm(h.handle, operations[a.Transposed], operations[b.Transposed],
		int32(g.Columns), int32(g.Rows), int32(g.Depth), &h.one,
		a.Addr, dtype, int32(a.Pitch), int64(a.Stride), b.Addr, dtype, int32(b.Pitch), int64(b.Stride), &h.zero,
		g.Result, dtype, int32(g.Columns), int64(g.Rows*g.Columns), int32(g.Batch), compute, defaultAlgorithm))
}
