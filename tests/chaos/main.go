//go:build linux

// Command chaos kills, stops and poisons a plugin under load, and checks that the service on top
// keeps its promises. It prints its figures, and fails if a promise is broken.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/plugins/cpu"
	"github.com/gohal/gohal/sdk"
)

// poison is an operator that reports its device as lost, as a GPU does after a sticky error.
var poison = &op.Kind{
	Name: "chaos.Poison", Class: op.Elementwise, MinInputs: 1, MaxInputs: 1, DTypes: op.Relu.DTypes,
}

// poisonable is the CPU backend with that operator added.
func poisonable() sdk.Plugin {
	plugin := cpu.Plugin()
	devices := plugin.Devices
	plugin.Devices = func(options hal.Options) ([]*sdk.Device, error) {
		found, err := devices(options)
		for _, d := range found {
			sdk.Register(d, poison, func(*sdk.Call) error { return hal.ErrDeviceLost.Errorf("poisoned on request") })
		}
		return found, err
	}
	return plugin
}

// trial is the service under test, and the verdict so far.
type trial struct {
	ctx    context.Context
	rt     *host.Runtime
	device *host.Device
	model  *host.Model
	short  bool
	broken []error
}

func main() {
	sdk.ServeIfAsked(poisonable())
	short := flag.Bool("short", false, "do a twentieth of the work, and judge no timings: for a shared machine")
	flag.Parse()
	if err := run(*short); err != nil {
		log.Fatal(err)
	}
	fmt.Println("every promise held")
}

func run(short bool) (err error) {
	t := &trial{ctx: context.Background(), short: short}
	// A folder with no plugin in it, so that this program serves.
	if t.rt, err = host.Open(t.ctx, host.Config{PluginDirs: []string{"/proc/self/fdinfo"}}); err != nil {
		return err
	}
	defer t.rt.Close()
	if t.device, err = t.rt.Device(t.ctx, "cpu"); err != nil {
		return err
	}
	if t.model, err = t.load(); err != nil {
		return err
	}
	for _, phase := range []func() error{t.throughput, t.recovery, t.faults, t.memory} {
		if err := phase(); err != nil {
			return err
		}
	}
	return errors.Join(t.broken...)
}

func (t *trial) scaled(count int) int {
	if t.short {
		return count / 20
	}
	return count
}

// promise prints a figure, and notes a failure unless it held.
func (t *trial) promise(held bool, format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if !held {
		t.broken = append(t.broken, errors.New("broken: "+line))
	}
	fmt.Fprintln(os.Stdout, line)
}
