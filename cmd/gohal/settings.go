package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/plugins/cpu"
)

// settings are the flags that the commands share.
type settings struct {
	devices    []string
	options    []string
	denials    []string
	pluginDirs []string
	threads    int
	transport  string
	trace      string
	half       bool
	inProcess  bool
	overlap    bool
	json       bool
	verbose    bool
}

func (s *settings) declare(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringSliceVarP(&s.devices, "device", "d", nil,
		"`LIST` of devices by priority, as in cuda:1,cpu (default: an accelerator if there is one, then the CPU)")
	flags.IntVar(&s.threads, "threads", 0, "`N` threads for the CPU (default: one for each core that may be used)")
	flags.BoolVar(&s.half, "half", false, "allow 16-bit arithmetic on every listed device")
	flags.StringArrayVar(&s.options, "option", nil, "set `PLUGIN.KEY=VALUE`; PLUGIN may be one device, as in cuda:1")
	flags.StringArrayVar(&s.denials, "deny", nil, "keep an operator or a node off a device: `DEVICE=NAME`")
	flags.BoolVar(&s.overlap, "overlap", false, "run independent branches of a model at the same time")
	flags.BoolVar(&s.inProcess, "in-process", false, "run the CPU backend in this process, with no isolation")
	flags.StringArrayVar(&s.pluginDirs, "plugin-dir", nil, "look for plugins only in this `FOLDER`; may be repeated")
	flags.StringVar(&s.transport, "transport", "", "`NAME` of the way to plugins: ring or grpc (default: ring on Linux)")
	flags.StringVar(&s.trace, "trace", "", "write a Perfetto/Chrome trace to this `FILE`")
	flags.BoolVar(&s.json, "json", false, "print the result as JSON")
	flags.BoolVarP(&s.verbose, "verbose", "v", false, "show what plugins log")
}

func (s *settings) config() (config host.Config, err error) {
	config = host.Config{PluginDirs: s.pluginDirs, Threads: s.threads, Half: s.half}
	if config.Options, err = parseOptions(s.options); err != nil {
		return config, err
	}
	switch {
	case s.threads < 0:
		return config, usagef("--threads is %d, and cannot be negative", s.threads)
	case s.transport == "grpc":
		config.Transport = host.GRPC
	case s.transport != "" && s.transport != "ring":
		return config, usagef("--transport is %q, and must be ring or grpc", s.transport)
	}
	for _, dir := range s.pluginDirs {
		if _, err := os.ReadDir(dir); err != nil {
			return config, fmt.Errorf("--plugin-dir: %w", err)
		}
	}
	if s.inProcess {
		config.Backends = []hal.Backend{cpu.Plugin().Backend()}
	}
	if s.verbose {
		config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	return config, nil
}

func parseOptions(texts []string) (map[string]hal.Options, error) {
	options := map[string]hal.Options{}
	for _, text := range texts {
		name, value, hasValue := strings.Cut(text, "=")
		plugin, key, _ := strings.Cut(name, ".")
		if !hasValue || plugin == "" || key == "" {
			return nil, usagef("--option %q is not PLUGIN.KEY=VALUE", text)
		}
		if options[plugin] == nil {
			options[plugin] = hal.Options{}
		}
		options[plugin][key] = value
	}
	return options, nil
}

// withRuntime opens the runtime for work, and traces that if asked to.
func (s *settings) withRuntime(ctx context.Context, work func(*host.Runtime) error) error {
	config, err := s.config()
	if err = cmp.Or(err, checkDestination(s.trace)); err != nil {
		return err
	}
	rt, err := host.Open(ctx, config)
	if err != nil {
		return err
	}
	defer rt.Close()
	if s.trace == "" {
		return work(rt)
	}
	trace, err := traced(ctx, rt, func() error { return work(rt) })
	if trace == nil {
		return err
	}
	return cmp.Or(err, writeFile(s.trace, trace.WriteJSON))
}

// traceTimeout bounds the wait for the plugins' spans.
const traceTimeout = 30 * time.Second

// traced returns the trace of work, even if that fails or is interrupted.
func traced(ctx context.Context, rt *host.Runtime, work func() error) (*host.Trace, error) {
	if err := rt.StartTrace(ctx); err != nil {
		return nil, err
	}
	failed := work()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), traceTimeout)
	defer cancel()
	trace, err := rt.StopTrace(ctx)
	return trace, cmp.Or(failed, err)
}

// placement starts the listed devices, or else the default ones, which it then names, and
// returns how to load a model on them.
func (s *settings) placement(ctx context.Context, rt *host.Runtime) (_ []host.LoadOption, err error) {
	if len(s.devices) == 0 {
		if s.devices, err = rt.DefaultDevices(ctx); err != nil {
			return nil, err
		}
		fmt.Fprintln(os.Stderr, "using", strings.Join(s.devices, ","))
	}
	options := []host.LoadOption{host.On(s.devices...)}
	for _, denial := range s.denials {
		device, name, ok := strings.Cut(denial, "=")
		if !ok {
			return nil, usagef("--deny %q is not DEVICE=NAME", denial)
		}
		options = append(options, host.Deny(device, name))
	}
	if s.overlap {
		options = append(options, host.Overlap())
	}
	for _, name := range s.devices {
		if _, err := rt.Device(ctx, strings.TrimSpace(name)); err != nil {
			return nil, err
		}
	}
	return options, s.checkOptions(ctx, rt)
}

// checkOptions opens the devices that options are given for, listed or not, since only a plugin
// knows its options and devices.
func (s *settings) checkOptions(ctx context.Context, rt *host.Runtime) error {
	options, err := parseOptions(s.options)
	if err != nil {
		return err
	}
	for _, owner := range slices.Sorted(maps.Keys(options)) {
		listed := slices.ContainsFunc(s.devices, func(d string) bool { return strings.HasPrefix(d, owner+":") })
		if listed {
			continue
		}
		if _, err := rt.Device(ctx, owner); errors.Is(err, hal.ErrInvalidArgument) {
			return err
		}
	}
	return nil
}

// withPlacement is withRuntime for the commands that load models.
func (s *settings) withPlacement(ctx context.Context, work func(*host.Runtime, []host.LoadOption) error) error {
	return s.withRuntime(ctx, func(rt *host.Runtime) error {
		options, err := s.placement(ctx, rt)
		if err != nil {
			return err
		}
		return work(rt, options)
	})
}
