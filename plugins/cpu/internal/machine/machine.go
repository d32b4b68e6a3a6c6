// Package machine holds what all the CPU backend's kernels and passes share.
package machine

import "github.com/gohal/gohal/sdk/compute"

// Machine is one open device.
type Machine struct {
	Path compute.Path
	Half bool // products may round to bfloat16: the user allows it, and the path gains by it

	// Pool is nil while kernels are registered, and set before any graph is rewritten or run.
	Pool *compute.Pool
}
