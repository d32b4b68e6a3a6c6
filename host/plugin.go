package host

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/internal/launch"
)

const cpuPlugin = "cpu"

// plugin is a backend by name, and the process that serves it now.
type plugin struct {
	rt        *Runtime
	name      string
	sources   []source // in order of preference
	instance  renewable[*instance]
	failures  int       // starts in a row that came to nothing
	lastStart time.Time // of the latest attempt; like failures, only start uses it

	mu       sync.Mutex
	rejected []Rejected
}

// source is somewhere that a backend can come from.
type source struct {
	backend hal.Backend // in this process
	path    string
	self    bool // path is the running executable
}

// instance is one run of a plugin.
type instance struct {
	life
	source  source
	backend hal.Backend
	process *launch.Plugin // nil for a backend in this process
	gone    chan struct{}  // closed once the process is reaped
	served  atomic.Bool    // it has done useful work, so its end is no reason to back off
	endedAt time.Time      // set before gone is closed
}

func findPlugins(rt *Runtime) map[string]*plugin {
	sources := map[string][]source{}
	for _, found := range launch.Discover(rt.config.PluginDirs) {
		sources[found.Name] = append(sources[found.Name], source{path: found.Path})
	}
	for _, name := range launch.OwnPlugins() {
		if sources[name] == nil {
			path, _ := os.Executable() // only for messages
			sources[name] = []source{{path: path, self: true}}
		}
	}
	for _, backend := range rt.config.Backends {
		sources[backend.Info().Name] = []source{{backend: backend}}
	}
	plugins := map[string]*plugin{}
	for name, list := range sources {
		p := &plugin{rt: rt, name: name, sources: list}
		p.instance.create, plugins[name] = p.start, p
	}
	return plugins
}

func (p *plugin) rejections() []Rejected {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.rejected)
}

// start starts the first source that qualifies or, for a restart, the one that served before.
func (p *plugin) start() (*instance, error) {
	previous := p.instance.latest()
	if previous == nil || previous.process == nil {
		return p.choose()
	}
	select {
	case <-previous.gone: // only now is its device memory free
	case <-p.rt.life.ctx.Done():
		return nil, p.rt.life.ended()
	}
	const steady = time.Second
	if previous.served.Swap(false) || previous.endedAt.Sub(p.lastStart) > steady {
		p.failures = 0
	}
	p.failures++
	if err := p.rt.life.sleep(backOff(p.failures) - time.Since(p.lastStart)); err != nil {
		return nil, err
	}
	return p.startFrom(previous.source)
}

func (p *plugin) choose() (chosen *instance, err error) {
	var rejected []Rejected
	for _, src := range p.sources {
		if chosen != nil {
			err = fmt.Errorf("%s comes first; require a version or a SHA-256 to choose this one", chosen.source.path)
		} else if chosen, err = p.startFrom(src); err == nil {
			continue
		}
		rejected = append(rejected, Rejected{p.name, src.path, err})
	}
	p.mu.Lock()
	p.rejected = rejected
	p.mu.Unlock()
	if chosen != nil {
		return chosen, nil
	}
	reasons := make([]string, len(rejected))
	for i, r := range rejected {
		reasons[i] = tensor.AsError(r.Reason).Message
		if !strings.Contains(reasons[i], r.Path) {
			reasons[i] = r.Path + ": " + reasons[i]
		}
	}
	return nil, tensor.AsError(rejected[0].Reason).Code.Errorf("%s", strings.Join(reasons, "\n"))
}

func (p *plugin) startFrom(src source) (_ *instance, err error) {
	if err := p.rt.life.ended(); err != nil {
		return nil, err
	}
	p.lastStart = time.Now()
	required := p.rt.config.Require[p.name]
	in := &instance{source: src, backend: src.backend, gone: make(chan struct{})}
	if src.backend == nil {
		if in.process, err = p.startProcess(src); err != nil {
			return nil, p.rt.life.orEnded(err)
		}
		in.backend = in.process.Backend()
	} else if required.SHA256 != "" {
		return nil, invalid("a backend in this process has no file to check a SHA-256 against")
	}
	in.life = newLife(p.rt.life.ctx)
	info := in.backend.Info()
	if err = required.check(info); info.Name != p.name {
		err = invalid("it calls itself %q, and its file says %q", info.Name, p.name)
	}
	if err != nil {
		in.end(err)
	}
	if in.process != nil {
		p.rt.spawn(func() { in.watch(p.rt) })
	}
	if err != nil {
		return nil, err
	}
	return in, nil
}

func (p *plugin) startProcess(src source) (*launch.Plugin, error) {
	config := &p.rt.config
	return launch.Start(p.rt.life.ctx, launch.Config{
		Name: p.name, Path: src.path, Self: src.self, SHA256: config.Require[p.name].SHA256, Env: config.Env,
		Portable: config.Transport == GRPC, Logger: config.Logger,
		StartTimeout: config.StartTimeout, HangTimeout: config.HangTimeout,
	})
}

// watch ties the instance and its process together: when one ends, so does the other.
func (in *instance) watch(rt *Runtime) {
	select {
	case <-in.process.Done():
		in.end(in.process.Err())
	case <-in.ctx.Done():
	}
	in.endedAt = time.Now()
	if rt.life.ended() == nil {
		in.process.Kill(in.ended())
	}
	ctx, cancel := cleanupContext()
	defer cancel()
	_ = in.process.Close(ctx) // it kills what does not stop
	close(in.gone)
}
