//go:build !amd64

package vec

import "github.com/gohal/gohal/sdk/compute"

func assembly(string) (avx2, avx512 func(*sweep), lane int) { return nil, nil, 0 }

func rowKernelsOf(compute.Path) *rowKernels { return &portableRows }
