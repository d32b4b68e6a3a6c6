package host

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/host/internal/deadline"
	"github.com/gohal/gohal/host/internal/place"
)

// LoadOption is a choice about how a model is placed or run.
type LoadOption func(*loadConfig)

type loadConfig struct {
	devices     []string
	denied      map[string][]string
	shapes      map[string]hal.Shape
	overlap     bool
	concurrency int
	queue       int
	limited     bool // the caller chose those two
}

const defaultQueue = 1024

// On lists devices by priority: each node goes to the first that supports it, and never to one
// that is not listed. A name may itself be a list, with commas. The default is
// [Runtime.DefaultDevices].
func On(devices ...string) LoadOption {
	return func(c *loadConfig) {
		c.devices = nil
		for _, list := range devices {
			c.devices = append(c.devices, strings.Split(list, ",")...)
		}
	}
}

// Deny keeps operators ("Conv") or single nodes, by name, off a device or all those of a plugin:
// the way round one bad kernel.
func Deny(device string, names ...string) LoadOption {
	return func(c *loadConfig) { c.denied[device] = append(c.denied[device], names...) }
}

// WithShape fixes the shape of an input that the model leaves open, so that placement need not
// guess its sizes. Runs must then give that shape.
func WithShape(input string, shape ...int) LoadOption {
	return func(c *loadConfig) { c.shapes[input] = slices.Clone(shape) }
}

// Overlap lets independent branches of a model run at the same time, on separate streams and
// devices. A device can then no longer fuse across the forks and joins.
func Overlap() LoadOption { return func(c *loadConfig) { c.overlap = true } }

// Limit bounds the runs that are under way at once, and those that wait for their turn; any more
// get [hal.ErrBusy]. The defaults are GOMAXPROCS and 1024, but up to 64 of the waiting runs of a
// very quick model are queued on the device already, so that it never waits for the host.
func Limit(running, waiting int) LoadOption {
	return func(c *loadConfig) { c.concurrency, c.queue, c.limited = running, waiting, true }
}

// Load optimises a graph, places it on devices and compiles it there. If the devices cannot run
// it, the error is [hal.ErrUnsupported] and lists every node that none of them takes.
func (rt *Runtime) Load(ctx context.Context, g *graph.Graph, options ...LoadOption) (*Model, error) {
	if t := rt.tracer.Load(); t != nil {
		defer t.span("Load")()
	}
	p, err := rt.place(ctx, g, options)
	if err != nil {
		return nil, err
	}
	return p.load(ctx, p.Graph.Outputs)
}

// Plan returns what [Runtime.Load] would run where, and compiles nothing.
func (rt *Runtime) Plan(ctx context.Context, g *graph.Graph, options ...LoadOption) (*Plan, error) {
	p, err := rt.place(ctx, g, options)
	if err != nil {
		return nil, err
	}
	return p.describe(p.Divide(p.Graph.Results(), p.config.overlap)), nil
}

// placement is a graph that is placed and not yet compiled.
type placement struct {
	*place.Placement
	rt      *Runtime
	config  loadConfig
	devices []*Device
}

func (rt *Runtime) place(ctx context.Context, g *graph.Graph, options []LoadOption) (*placement, error) {
	p := &placement{rt: rt, config: loadConfig{
		denied: map[string][]string{}, shapes: map[string]hal.Shape{},
		concurrency: runtime.GOMAXPROCS(0), queue: defaultQueue,
	}}
	for _, option := range options {
		option(&p.config)
	}
	if p.config.concurrency < 1 || p.config.queue < 0 {
		return nil, invalid("a model cannot have %d runs under way and %d waiting", p.config.concurrency, p.config.queue)
	}
	if err := checkNames(g); err != nil {
		return nil, err
	}
	list, err := p.openDevices(ctx)
	if err == nil {
		err = p.deny(g, list)
	}
	if err == nil {
		given := g
		g, err = deadline.Within(ctx, func() (*graph.Graph, error) { return prepare(given, p.config.shapes) })
	}
	if err == nil {
		p.Placement, err = place.Assign(ctx, g, list)
	}
	return p, err
}

func checkNames(g *graph.Graph) error {
	if g == nil {
		return invalid("the graph is nil")
	}
	inputs, outputs := map[string]bool{}, map[string]*graph.Value{}
	for _, v := range g.Inputs {
		if inputs[v.Name] {
			return invalid("two inputs are named %q", v.Name)
		}
		inputs[v.Name] = true
	}
	for _, out := range g.Outputs {
		if cmp.Or(outputs[out.Name], out.Value) != out.Value {
			return invalid("two outputs are named %q", out.Name)
		}
		outputs[out.Name] = out.Value
	}
	return nil
}

func (p *placement) openDevices(ctx context.Context) (list []place.Device, err error) {
	names := p.config.devices
	if len(names) == 0 {
		if names, err = p.rt.DefaultDevices(ctx); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		d, err := p.rt.Device(ctx, name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(p.devices, d) {
			return nil, invalid("%s is listed twice", d.id)
		}
		p.devices, list = append(p.devices, d), append(list, place.Device{ID: d.id, Info: d.Info(), Supports: d.supports})
	}
	return list, nil
}

func (d *Device) supports(ctx context.Context, queries []hal.Query) ([]string, error) {
	s, err := d.session.get(ctx)
	if err != nil {
		return nil, err
	}
	answers, err := s.handle.Supports(ctx, queries)
	return answers, s.explain(err)
}

// deny applies the deny list, and refuses entries that are misspelt.
func (p *placement) deny(g *graph.Graph, list []place.Device) error {
	for device, names := range p.config.denied {
		plugin, index, err := p.rt.resolve(device)
		if err != nil {
			return err
		}
		for i, d := range p.devices {
			if d.plugin == plugin && (d.index == index || !strings.Contains(device, ":")) {
				list[i].Denied = append(list[i].Denied, names...)
			}
		}
		for _, name := range names {
			if name == "" || op.Named(name).Opaque() && !mentions(g, name) {
				return invalid("the deny list names %q, which is neither an operator nor a node of the model", name)
			}
		}
	}
	return nil
}

func mentions(g *graph.Graph, name string) bool {
	for n := range g.AllNodes() {
		if n.Name == name || n.Op.Kind.Name == name {
			return true
		}
	}
	return false
}

func prepare(g *graph.Graph, shapes map[string]hal.Shape) (_ *graph.Graph, err error) {
	if len(shapes) > 0 {
		if g, err = fixShapes(g, maps.Clone(shapes)); err != nil {
			return nil, err
		}
	}
	return graph.Optimize(g)
}

func fixShapes(g *graph.Graph, shapes map[string]hal.Shape) (*graph.Graph, error) {
	b := graph.NewBuilder()
	args := make([]*graph.Value, len(g.Inputs))
	for i, v := range g.Inputs {
		t := v.Type()
		if shape, ok := shapes[v.Name]; ok {
			if t = (hal.Type{DType: t.DType, Shape: shape}); !v.Type().Admits(t) {
				return nil, invalid("input %q is %v, and the model takes %v", v.Name, t, v.Type().Named(v.Dims))
			}
		}
		delete(shapes, v.Name)
		args[i] = b.Input(v.Name, t, v.Dims...)
	}
	if len(shapes) > 0 {
		return nil, invalid("shapes are given for %q, and the model takes %v", slices.Sorted(maps.Keys(shapes)), ports(g))
	}
	for i, v := range b.Inline(g, args...) {
		b.Output(g.Outputs[i].Name, v)
	}
	return b.Graph()
}

func ports(g *graph.Graph) []Port {
	list := make([]Port, len(g.Inputs))
	for i, v := range g.Inputs {
		list[i] = portOf(v)
	}
	return list
}

// signatureOf returns a graph with the same inputs and nothing else.
func signatureOf(g *graph.Graph) (*graph.Graph, error) {
	b := graph.NewBuilder()
	for _, v := range g.Inputs {
		b.Input(v.Name, v.Type(), v.Dims...)
	}
	return b.Graph()
}

// load compiles the model that has these outputs.
func (p *placement) load(ctx context.Context, outputs []graph.Output) (*Model, error) {
	m := &model{
		rt: p.rt, overlap: p.config.overlap,
		turns: newTurns(p.config.concurrency, !p.config.limited), capacity: int64(p.config.concurrency) + int64(p.config.queue),
	}
	results := make([]*graph.Value, len(outputs))
	for i, out := range outputs {
		results[i], m.outputs = out.Value, append(m.outputs, Port{Name: out.Name, Type: out.Value.Type()})
	}
	layout := p.Divide(results, p.config.overlap)
	schedule, err := layout.Schedule()
	if err == nil {
		m.signature, err = signatureOf(p.Graph)
	}
	if err == nil {
		err = p.sealWeights(ctx, schedule)
	}
	if err != nil {
		return nil, err
	}
	m.life, m.plan, m.slots, m.results = newLife(p.rt.life.ctx), p.describe(layout), schedule.Slots, schedule.Results
	for _, planned := range schedule.Stages {
		if err := m.addStage(ctx, planned, p.devices[planned.Device]); err != nil {
			go m.close()
			return nil, err
		}
	}
	loaded := &Model{m}
	runtime.AddCleanup(loaded, func(m *model) { go m.close() }, m)
	return loaded, nil
}
