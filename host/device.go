package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host/internal/window"
)

// Device is an open device. If it is lost, the runtime opens it again and reloads its models;
// the streams, tensors and programs made before then stay lost. It is safe for concurrent use.
type Device struct {
	rt      *Runtime
	plugin  *plugin
	index   int
	id      string
	session renewable[*session]

	mu     sync.Mutex
	stages map[*stage]bool // what to compile again after a loss
}

// session is one opening of a device.
type session struct {
	life
	device   *Device
	instance *instance
	handle   hal.DeviceHandle
	info     hal.DeviceInfo
	restarts int                 // sessions before this one
	lastLoss error               // why the last of those ended
	custom   map[string]*op.Kind // the backend's own operators
	ledger   ledger
	lanes    lanes
	events   atomic.Int64 // held by users
	windows  sync.Map     // keys are the windows of its host buffers
	mapping  sync.Mutex   // held while a window opens, so that the handle's memory stays
}

func newDevice(p *plugin, index int) *Device {
	d := &Device{rt: p.rt, plugin: p, index: index, id: deviceID(p.name, index), stages: map[*stage]bool{}}
	d.session.create = d.open
	return d
}

// ID returns the device's full name, such as "cpu:0".
func (d *Device) ID() string { return d.id }

// Info describes the device.
func (d *Device) Info() hal.DeviceInfo { return d.session.latest().info }

// Plugin describes the device's backend.
func (d *Device) Plugin() hal.BackendInfo { return d.session.latest().instance.backend.Info() }

// DeviceStatus is the state of a device at one moment.
type DeviceStatus struct {
	Ready    bool  // it is open; otherwise it is being replaced, or the runtime is closed
	PID      int   // of the plugin's process; 0 if it is not ready or runs in this process
	Restarts int   // times that it was lost and opened again
	LastLoss error // why it was last lost, or nil
	Running  int   // runs of models that it has been given and has not finished
}

// Status returns the device's state. It does not block.
func (d *Device) Status() DeviceStatus {
	s := d.session.latest()
	status := DeviceStatus{Restarts: s.restarts, LastLoss: s.lastLoss}
	switch cause := s.ended(); {
	case cause == nil:
		status.Ready, status.Running = true, s.lanes.busy()
		if s.instance.process != nil {
			status.PID = s.instance.process.PID()
		}
	case d.rt.life.ended() == nil:
		status.LastLoss = d.locate(cause)
	}
	return status
}

// Memory returns the figures of the device's allocator.
func (d *Device) Memory(ctx context.Context) (hal.MemoryStats, error) { return d.memory(ctx, false) }

// Trim reclaims forgotten tensors, gives cached memory back to the system, and returns the
// figures after that.
func (d *Device) Trim(ctx context.Context) (hal.MemoryStats, error) { return d.memory(ctx, true) }

func (d *Device) memory(ctx context.Context, trim bool) (hal.MemoryStats, error) {
	s, err := d.session.get(ctx)
	if err != nil {
		return hal.MemoryStats{}, err
	}
	if trim {
		s.ledger.collect()
		if err := s.awaitFrees(ctx); err != nil {
			return hal.MemoryStats{}, err
		}
	}
	stats, err := s.handle.Memory(ctx, trim)
	return stats, s.explain(err)
}

func (d *Device) open() (*session, error) {
	s, err := d.connect()
	previous := d.session.latest()
	reopening := previous != nil
	switch {
	case err != nil && d.rt.life.ended() != nil:
		return nil, d.rt.life.ended()
	case err != nil && reopening:
		return nil, d.locate(hal.ErrDeviceLost.Errorf("it could not be opened again: %s", tensor.AsError(err).Message))
	case err != nil:
		return nil, d.locate(err)
	case reopening:
		s.restarts, s.lastLoss = previous.restarts+1, d.locate(previous.ended())
	}
	d.rt.spawn(s.supervise)
	return s, nil
}

func (d *Device) connect() (*session, error) {
	in, err := d.plugin.instance.get(d.rt.life.ctx)
	if err != nil {
		return nil, err
	}
	options, err := d.rt.config.options(in.backend.Info(), d.id)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(in.ctx, d.rt.config.StartTimeout)
	defer cancel()
	handle, err := in.backend.Open(ctx, d.index, hal.DeviceConfig{Options: options})
	if err != nil {
		if ctx.Err() != nil {
			err = hal.ErrDeviceLost.Errorf("it did not open within %v", d.rt.config.StartTimeout)
		}
		if in.process != nil && errors.Is(err, hal.ErrDeviceLost) {
			in.end(err)
			err = in.ended()
		}
		return nil, err
	}
	s := &session{life: newLife(in.ctx), device: d, instance: in, handle: handle, info: handle.Info()}
	s.custom = map[string]*op.Kind{}
	for _, name := range s.info.Operators {
		s.custom[name] = op.Named(name)
	}
	s.ledger.init(options.Int(hal.OptionMemoryLimit), s.info.Memory)
	if d.rt.tracer.Load() != nil {
		_, _ = handle.Trace(ctx, true) // a device that cannot trace is still usable
	}
	return s, nil
}

// supervise closes the session when it ends and, unless the runtime is closing, replaces it.
func (s *session) supervise() {
	<-s.ctx.Done()
	d := s.device
	if d.rt.life.ended() == nil {
		d.rt.config.Logger.Warn("device lost; replacing it", "device", d.id, "cause", s.ended())
	}
	s.retireWindows()
	ctx, cancel := cleanupContext()
	_ = s.handle.Close(ctx) // a lost device has nothing more to say
	cancel()
	for failures := 1; d.rt.life.sleep(backOff(failures)) == nil; failures++ {
		next, err := d.session.get(d.rt.life.ctx)
		if err == nil {
			d.reload(next)
			return
		}
		d.rt.config.Logger.Warn("device is still lost", "device", d.id, "cause", err)
	}
}

// retireWindows closes the windows with the runtime, unless their buffers do so first. Doing it at
// the loss, which the program does not see coming, could drop what that is writing to them.
func (s *session) retireWindows() {
	s.mapping.Lock()
	defer s.mapping.Unlock()
	closeAll := func() {
		<-s.device.rt.life.ctx.Done()
		for w := range s.windows.Range {
			w.(*window.Window).Close()
		}
	}
	if s.device.rt.life.ended() != nil {
		closeAll()
		return
	}
	for range s.windows.Range {
		s.device.rt.spawn(closeAll)
		break
	}
}

// reload compiles the device's models again, so that they are ready before they are next run. If
// the device is lost meanwhile, the supervisor of that session takes over.
func (d *Device) reload(s *session) {
	for failures := 1; s.sleep(backOff(failures)) == nil; failures++ {
		d.mu.Lock()
		stages := slices.Collect(maps.Keys(d.stages))
		d.mu.Unlock()
		var failed error
		for _, st := range stages {
			if _, err := st.program.get(s.ctx); err != nil && st.model.ended() == nil {
				failed = err
			}
		}
		if failed == nil {
			d.rt.config.Logger.Info("device is back", "device", d.id)
			return
		}
		d.rt.config.Logger.Warn("a model could not be loaded again", "device", d.id, "cause", failed)
	}
}

// explain turns an error of the backend into one for the user. It is where a loss is noticed.
func (s *session) explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, hal.ErrDeviceLost) {
		if s.instance.process != nil {
			s.instance.end(err)
		}
		s.end(err)
	}
	if cause := s.ended(); cause != nil {
		err = cause
	}
	return s.device.locate(err)
}

// locate adds the device's name to an error, unless that is a context's.
func (d *Device) locate(err error) error {
	if isContextError(err) {
		return err
	}
	located := tensor.AsError(err)
	located.Device = d.id
	return located
}
