//go:build !amd64 && !arm64

package compute

func (Path) kernels() *kernels { return &portableKernels }
