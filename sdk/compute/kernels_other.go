//go:build !amd64

package compute

func (Path) kernels() *kernels { return &portableKernels }
