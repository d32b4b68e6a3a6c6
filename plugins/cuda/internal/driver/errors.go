//go:build cuda && cgo && linux && amd64

package driver

import (
	"fmt"
	"reflect"
	"slices"

	"golang.org/x/sys/unix"
	"gorgonia.org/cu"

	"github.com/gohal/gohal/hal"
)

// status is a CUresult.
type status int32

const (
	success     = status(cu.Success)
	noDevice    = status(cu.NoDevice)
	outOfMemory = status(cu.OutOfMemory)
)

// sticky are the errors after which cuda.h says that the process must be replaced, and those
// which show that the device or its context is gone. The numbers are newer than cu.
var sticky = []status{
	status(cu.IllegalAddress), status(cu.LaunchTimeout), status(cu.Assert), status(cu.HardwareStackError),
	status(cu.IllegalInstruction), status(cu.MisalignedAddress), status(cu.InvalidAddressSpace),
	status(cu.InvalidPc), status(cu.LaunchFailed), status(cu.EccUncorrectable), status(cu.NvlinkUncorrectable),
	status(cu.Deinitialized), status(cu.ContextIsDestroyed), status(cu.Unknown),
	226, // CUDA_ERROR_CONTAINED
	721, // CUDA_ERROR_TENSOR_MEMORY_LEAK
	810, // CUDA_ERROR_MPS_CLIENT_TERMINATED
	911, // CUDA_ERROR_EXTERNAL_DEVICE
}

func (s status) String() string {
	var name, text *byte
	if api.ErrorName(s, &name) != success || api.ErrorString(s, &text) != success {
		return fmt.Sprintf("CUDA error %d", int(s))
	}
	return fmt.Sprintf("%s (%s)", unix.BytePtrToString(text), unix.BytePtrToString(name))
}

// during returns the error of an action that ended with this status.
func (s status) during(action string) error {
	code := hal.ErrInternal
	switch {
	case s == success:
		return nil
	case s == outOfMemory:
		code = hal.ErrOutOfMemory
	case slices.Contains(sticky, s):
		code = hal.ErrDeviceLost
	}
	return code.Errorf("%s: %v", action, s)
}

// check is [status.during] for an error of cu, whose type is a CUresult that it does not export.
func check(action string, err error) error {
	if err == nil {
		return nil
	}
	return status(reflect.ValueOf(err).Int()).during(action)
}
