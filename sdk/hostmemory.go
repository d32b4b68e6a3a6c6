package sdk

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/sdk/compute"
)

// HostMemory is the memory of a device that computes in this process. A backend with more to
// open and close, such as a thread pool, wraps its Open and embeds the [Driver] that it returns.
func HostMemory() Memory {
	return Memory{Unified: true, Open: func(config hal.DeviceConfig) (Driver, error) {
		return hostDriver{config.HostMemory}, nil
	}}
}

// hostDriver keeps buffers where the host can reach them. All else is on the Go heap, which can
// have huge pages where shared memory cannot.
type hostDriver struct{ shared hal.HostMemory }

func (d hostDriver) Alloc(size int, buffer bool) (Block, error) {
	if buffer && d.shared != nil {
		memory, err := d.shared.Alloc(size)
		return Block{Bytes: memory, Size: size}, err
	}
	return Block{Bytes: compute.Alloc[byte](size), Size: size}, nil
}

func (d hostDriver) Free(b Block, buffer bool) {
	if buffer && d.shared != nil {
		d.shared.Free(b.Bytes)
	}
}

func (hostDriver) NewQueue() (Queue, error) { return hostQueue{}, nil }
func (hostDriver) Close() error             { return nil }

type hostQueue struct{}

func (hostQueue) Upload(dst Block, src []byte) error {
	copy(dst.Bytes, src)
	return nil
}

func (hostQueue) Download(dst []byte, src Block) error {
	copy(dst, src.Bytes)
	return nil
}

func (hostQueue) Sync() error  { return nil }
func (hostQueue) Close() error { return nil }
