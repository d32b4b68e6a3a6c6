// Package npusim is a backend that simulates a neural processing unit. It shows what would run on
// one, what 16-bit arithmetic does to the answers and where the time would go, and it fails on
// request. Its times come from a model, never from hardware.
package npusim

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/npu-sim/internal/chip"
	"github.com/gohal/gohal/plugins/npu-sim/internal/kernels"
	"github.com/gohal/gohal/plugins/npu-sim/internal/timing"
	"github.com/gohal/gohal/sdk"
)

// Version is the backend's own version.
const Version = "0.1.0"

// Plugin describes the simulator for use inside another program. It refuses the faults that would
// take that program with it: crash and hang.
func Plugin() sdk.Plugin { return plugin(false) }

// Serve serves the simulator to the host that started this process, and then exits.
func Serve() { sdk.Serve(plugin(true)) }

// ServeIfAsked makes a program its own simulator plugin. Call it first in main: it serves and
// exits if a host started this process for that, and otherwise returns at once.
func ServeIfAsked() { sdk.ServeIfAsked(plugin(true)) }

func plugin(ownsProcess bool) sdk.Plugin {
	return sdk.Plugin{
		Name: "npu-sim", Version: Version, Options: options(),
		Devices: func(options hal.Options) ([]*sdk.Device, error) {
			config, err := readOptions(options, ownsProcess)
			if err != nil {
				return nil, err
			}
			devices := make([]*sdk.Device, config.Profile.Devices)
			for i := range devices {
				if devices[i], err = newDevice(config); err != nil {
					return nil, err
				}
			}
			return devices, nil
		},
	}
}

func newDevice(config chip.Config) (*sdk.Device, error) {
	p, c := config.Profile, &chip.Chip{Config: config}
	d := sdk.NewDevice(p.Title+" (simulated)", sdk.Memory{Open: c.Open})
	d.Info.Class, d.Info.Platform, d.Info.Architecture = hal.Simulator, p.Platform, p.Name
	d.Info.Memory, d.Info.Alignment = p.MemoryBytes, p.Alignment
	d.Info.MaxStreams, d.Info.MaxEvents = p.MaxStreams, p.MaxEvents
	d.Info.Saturates = p.Saturates
	d.Info.CopyLatency, d.Info.CopyRate = timing.Transfer(p, 0).Time, p.LinkGBPS*1e9
	if config.HalfProducts {
		d.Info.Products = tensor.Float16
	}
	if config.HalfVector {
		d.Info.Elementwise = tensor.Float16
	}
	return d, kernels.Register(d, c)
}
