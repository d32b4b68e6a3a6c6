//go:build !(cuda && cgo && linux && amd64)

package cuda

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/sdk"
)

func devices(hal.Options) ([]*sdk.Device, error) {
	return nil, hal.ErrUnsupported.Errorf("this program was built without CUDA; run make cuda on linux/amd64")
}
