package wire_test

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/wire"
)

func serveWithFault(b hal.Backend, _ string) { wire.Serve(b) }
