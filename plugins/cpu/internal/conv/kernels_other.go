//go:build !amd64 && !arm64

package conv

import "github.com/gohal/gohal/sdk/compute"

func kernelsOf(compute.Path) *kernels { return &portableKernels }
