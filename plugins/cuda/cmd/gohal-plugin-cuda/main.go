//go:build cuda && cgo && linux && amd64

// Command gohal-plugin-cuda serves the CUDA backend to the host that starts it.
package main

import (
	"github.com/gohal/gohal/plugins/cuda"
	"github.com/gohal/gohal/sdk"
)

func main() { sdk.Serve(cuda.Plugin()) }
