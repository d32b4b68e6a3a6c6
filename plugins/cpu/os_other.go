//go:build !linux

package cpu

import (
	"runtime"

	"github.com/gohal/gohal/hal"
)

func allowedCores() ([]core, error) {
	return nil, hal.ErrUnsupported.Errorf("threads cannot be pinned on %s; leave out cpu.%s and cpu.%s",
		runtime.GOOS, optionAffinity, optionCores)
}

func confineProcess([]int) error { return nil }

func processorName() string { return "" }
