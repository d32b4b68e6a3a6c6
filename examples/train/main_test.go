package main

import (
	"io"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/plugins/cpu"
	npusim "github.com/gohal/gohal/plugins/npu-sim"
)

func TestItLearns(t *testing.T) {
	for device, backend := range map[string]hal.Backend{
		"cpu": cpu.Plugin().Backend(), "npu-sim": npusim.Plugin().Backend(),
	} {
		config := host.Config{Backends: []hal.Backend{backend}, Half: device != "cpu"}
		if accuracy, err := run(t.Context(), config, device, io.Discard); err != nil || accuracy < 0.95 {
			t.Errorf("%s: accuracy %v, error %v", device, accuracy, err)
		}
	}
}
