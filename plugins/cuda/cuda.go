// Package cuda is the backend for NVIDIA GPUs. It needs only the driver and NVRTC at run time,
// and uses cuBLAS if that is there too.
//
// It reaches a GPU only when built with cgo and the tag cuda, on linux/amd64, as "make cuda" does.
// Any other build lists no devices, and says why.
package cuda

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/sdk"
)

// Version is the backend's own version.
const Version = "0.1.0"

const (
	optionTF32      = "tf32"
	optionCUBLAS    = "cublas"
	optionLibraries = "libraries"
	optionCache     = "cache"
)

// The values of optionCUBLAS.
const (
	auto   = "auto"
	never  = "never"
	always = "always"
)

// Plugin returns the backend, to serve or to use in this process.
func Plugin() sdk.Plugin {
	return sdk.Plugin{Name: "cuda", Version: Version, Devices: devices, Options: []hal.Option{
		{
			Name: optionTF32, Type: hal.Boolean, Default: "false",
			Help: "let float32 products and convolutions round their operands to TF32, on the tensor cores",
		},
		{
			Name: hal.OptionHalf, Type: hal.Boolean, Default: "false",
			Help: "let them round as far as bfloat16",
		},
		{
			Name: optionCUBLAS, Default: auto, Choices: []string{auto, never, always},
			Help: "use cuBLAS for large products if it is there, never, or wherever it can and fail without it",
		},
		{Name: optionLibraries, Help: "the only folders to look in for NVRTC and cuBLAS, separated as in PATH"},
		{Name: optionCache, Help: "the folder for compiled kernels; by default gohal/cuda in the user's cache folder"},
	}}
}
