package sdk

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

const minAlignment = 64

// Resources is memory that lives as long as a compiled program. It is safe for concurrent use,
// and stays usable after Prepare, for what a kernel packs only when it sees a shape.
type Resources struct{}

// Alloc returns device memory with undefined contents. It counts against the device's limit.
func (r *Resources) Alloc(size int) (Block, error) { return Block{}, hal.ErrUnsupported }

// HostMemory is the memory of a device that computes in this process. A backend with more to
// open and close, such as a thread pool, wraps its Open and embeds the [Driver] that it returns.
func HostMemory() Memory { return Memory{Unified: true} }

// Reference returns a kernel that runs package reference's, on blocks that have Bytes.
func Reference(kind *op.Kind, dtypes tensor.DTypeSet) Kernel { return Kernel{DTypes: dtypes} }

// Serve serves the plugin to the host that started this process, and then exits.
func Serve(p Plugin) {}

// ServeIfAsked serves the plugin and exits if a host started this process as that plugin, and
// otherwise returns at once. Call it first in main.
func ServeIfAsked(p Plugin) {}

func openHandle(*Device, hal.DeviceInfo, hal.DeviceConfig) (hal.DeviceHandle, error) {
	return nil, hal.ErrUnsupported
}

func recoverAs(*error) {}
