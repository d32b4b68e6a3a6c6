package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/gohal/gohal/hal"
)

// Inventory is what a runtime can use, and what it cannot.
type Inventory struct {
	Devices  []Listed
	Rejected []Rejected
}

// Listed is a device that can be opened.
type Listed struct {
	ID     string // as in "cpu:0"
	Info   hal.DeviceInfo
	Plugin hal.BackendInfo
	Path   string // of the plugin's executable; empty for a backend in this process
}

// Rejected is a plugin file that gives no devices.
type Rejected struct {
	Plugin string
	Path   string
	Reason error // with the end of what it printed, if it started
}

// Devices starts every plugin, all at once, and lists their devices. A plugin that hangs is
// rejected after [Config.StartTimeout], or when the context ends.
func (rt *Runtime) Devices(ctx context.Context) (Inventory, error) {
	rt.countListing(1)
	defer rt.countListing(-1)
	names := slices.Sorted(maps.Keys(rt.plugins))
	parts := make([]Inventory, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() { parts[i] = rt.plugins[name].list(ctx) })
	}
	all.Wait()
	var inventory Inventory
	for _, part := range parts {
		inventory.Devices = append(inventory.Devices, part.Devices...)
		inventory.Rejected = append(inventory.Rejected, part.Rejected...)
	}
	if err := rt.life.ended(); err != nil {
		return Inventory{}, err
	}
	return inventory, ctx.Err()
}

func (rt *Runtime) countListing(change int) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.listings += change
}

// DefaultDevices returns the list that a model is loaded on when none is given: the first real
// accelerator, if there is one, and then the CPU. It never holds a simulator. The first call
// starts every plugin to find out, and stops those that turn out not to be needed. A wrong option
// for any plugin is an error, and never a reason to pass that plugin over.
func (rt *Runtime) DefaultDevices(ctx context.Context) ([]string, error) {
	rt.mu.Lock()
	known := slices.Clone(rt.defaults)
	rt.mu.Unlock()
	if known != nil {
		return known, nil
	}
	inventory, err := rt.Devices(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range inventory.Rejected {
		if _, ok := errors.AsType[badOptions](r.Reason); ok {
			return nil, r.Reason
		}
	}
	var list []string
	for _, wanted := range []func(Listed) bool{
		func(d Listed) bool { return d.Info.Class == hal.Accelerator && d.Plugin.Name != cpuPlugin },
		func(d Listed) bool { return d.Plugin.Name == cpuPlugin },
	} {
		if i := slices.IndexFunc(inventory.Devices, wanted); i >= 0 {
			list = append(list, inventory.Devices[i].ID)
		}
	}
	if len(list) == 0 {
		// Opening it says why there is no CPU.
		return []string{deviceID(cpuPlugin, 0)}, nil
	}
	rt.adoptDefaults(list)
	return list, nil
}

func (rt *Runtime) adoptDefaults(list []string) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.defaults = slices.Clone(list)
	needed := slices.AppendSeq(slices.Clone(list), maps.Keys(rt.devices))
	for name, p := range rt.plugins {
		used := slices.ContainsFunc(needed, func(id string) bool { return strings.HasPrefix(id, name+":") })
		if in, running := p.instance.live(); running && !used && rt.listings == 0 {
			in.end(errors.New("the plugin is not needed"))
		}
	}
}

func (p *plugin) list(ctx context.Context) Inventory {
	in, err := p.instance.get(ctx)
	if err != nil && (ctx.Err() != nil || p.instance.latest() != nil) {
		return Inventory{Rejected: []Rejected{{p.name, p.sources[0].path, err}}}
	}
	inventory := Inventory{Rejected: p.rejections()}
	if err != nil {
		return inventory
	}
	infos, err := in.devices(ctx, &p.rt.config)
	if err != nil {
		inventory.Rejected = append(inventory.Rejected, Rejected{p.name, in.source.path, err})
		return inventory
	}
	for index, info := range infos {
		listed := Listed{deviceID(p.name, index), info, in.backend.Info(), in.source.path}
		inventory.Devices = append(inventory.Devices, listed)
	}
	return inventory
}

// badOptions rejects a plugin for the program's mistake, not for its own.
type badOptions struct{ error }

func (b badOptions) Unwrap() error { return b.error }

// devices lists each device under its own options.
func (in *instance) devices(ctx context.Context, config *Config) ([]hal.DeviceInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, config.StartTimeout)
	defer cancel()
	info := in.backend.Info()
	under := func(id string) ([]hal.DeviceInfo, error) {
		options, err := config.options(info, id)
		if err != nil {
			return nil, badOptions{err}
		}
		return in.backend.Devices(ctx, options)
	}
	infos, err := under(info.Name)
	if err == nil && len(infos) == 0 {
		err = hal.ErrUnsupported.Errorf("it found no devices")
	}
	for index := 0; err == nil && index < len(infos); index++ {
		if id := deviceID(info.Name, index); config.Options[id] != nil {
			var own []hal.DeviceInfo
			if own, err = under(id); index < len(own) {
				infos[index] = own[index]
			}
		}
	}
	return infos, err
}
