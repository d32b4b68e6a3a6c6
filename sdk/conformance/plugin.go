package conformance

import (
	"context"

	"github.com/gohal/gohal/hal"
)

func startPlugin(context.Context, *Config) (hal.Backend, func(), error) {
	return nil, nil, hal.ErrUnsupported.Errorf("plugins cannot be started yet")
}
