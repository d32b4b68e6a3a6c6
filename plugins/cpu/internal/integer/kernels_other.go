//go:build !amd64

package integer

import "github.com/gohal/gohal/sdk/compute"

func kernelsOf(compute.Path) *kernels { return &portableKernels }
