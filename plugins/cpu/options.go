package cpu

import (
	"cmp"
	"runtime"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/sdk/compute"
)

const (
	optionAffinity = "affinity"
	optionCores    = "cores"
	optionPath     = "path"

	affinityNone   = "none"
	affinityBig    = "big"
	affinityMiddle = "middle"

	automaticPath = "auto"
	maxCores      = 1024 // what an affinity mask holds
)

func options() []hal.Option {
	paths := []string{automaticPath}
	for _, path := range compute.Paths() {
		paths = append(paths, path.String())
	}
	return []hal.Option{
		{
			Name: hal.OptionThreads, Help: "threads that share one operator; 0 for GOMAXPROCS",
			Type: hal.Integer, Default: "0", Max: maxCores,
		},
		{
			Name: optionAffinity, Help: "the cores that threads are pinned to first",
			Default: affinityNone, Choices: []string{affinityNone, affinityBig, affinityMiddle},
		},
		{
			Name: optionCores, Help: "cores to pin threads to, one thread each at most; overrides affinity",
			Type: hal.IntList, Max: maxCores - 1,
		},
		{
			Name: hal.OptionHalf, Help: "allow 16-bit products where the processor has them",
			Type: hal.Boolean, Default: "false",
		},
		{
			Name: optionPath, Help: "the instruction set; auto is $" + compute.PathVariable + " or the fastest",
			Default: automaticPath, Choices: paths,
		},
	}
}

// settings are the options, checked against this machine.
type settings struct {
	path        compute.Path
	threads     int
	cores       []int // one for each thread, or none
	half        bool
	ownsProcess bool
}

func readSettings(o hal.Options) (s settings, err error) {
	s.threads = cmp.Or(o.Int(hal.OptionThreads), runtime.GOMAXPROCS(0))
	if o[optionPath] == automaticPath {
		s.path, err = compute.DefaultPath()
	} else {
		s.path, err = compute.ParsePath(o[optionPath])
	}
	if err != nil {
		return s, hal.ErrInvalidArgument.Errorf("%v", err)
	}
	s.half = o.Bool(hal.OptionHalf) && s.path.HasHalf()
	if listed := o.Ints(optionCores); len(listed) > 0 || o[optionAffinity] != affinityNone {
		if s.cores, err = chooseCores(listed, o[optionAffinity]); err != nil {
			return s, err
		}
		// Threads that poll for each other must not share a core.
		s.threads = min(s.threads, len(s.cores))
		s.cores = s.cores[:s.threads]
	}
	return s, nil
}
