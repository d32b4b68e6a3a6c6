package npusim

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/plugins/npu-sim/internal/chip"
	"github.com/gohal/gohal/plugins/npu-sim/internal/fault"
	"github.com/gohal/gohal/plugins/npu-sim/internal/profile"
)

const (
	optionProfile    = "profile"
	optionDevices    = "devices"
	optionFrequency  = "frequency"
	optionVector     = "vector"
	optionFault      = "fault"
	optionFaultAfter = "fault-after"
	optionFaultOneIn = "fault-one-in"
	optionFaultSeed  = "fault-seed"
	optionFaultDelay = "fault-delay-ms"

	defaultFrequency = 3
)

func options() []hal.Option {
	integer := func(name, byDefault string, low, high int, help string) hal.Option {
		return hal.Option{Name: name, Help: help, Type: hal.Integer, Default: byDefault, Min: low, Max: high}
	}
	return []hal.Option{
		{
			Name: optionProfile, Default: "ascend310",
			Help: "the chip: " + strings.Join(profile.Names(), ", ") + ", or the path of a profile file",
		},
		integer(optionDevices, "0", 0, profile.MaxDevices, "how many devices there are; 0 for as the profile says"),
		integer(optionFrequency, "3", 1, profile.FrequencyLevels, "the clock level, on a profile that has levels"),
		{
			Name: hal.OptionHalf, Type: hal.Boolean, Default: "false",
			Help: "accept float32 products, rounding their operands to float16",
		},
		{
			Name: optionVector, Default: "float32", Choices: []string{"float32", "float16"},
			Help: "what the vector unit computes float32 tensors in",
		},
		integer(hal.OptionThreads, "0", 0, 1024, "host threads that simulate one operator; 0 for GOMAXPROCS"),
		{Name: optionFault, Default: string(fault.None), Choices: fault.Names(), Help: "the fault to inject"},
		integer(optionFaultAfter, "0", 0, math.MaxInt, "launches, allocations or transfers that pass before any fault"),
		integer(optionFaultOneIn, "1", 1, math.MaxInt, "after those, one in so many meets the fault, at random"),
		integer(optionFaultSeed, "0", 0, math.MaxInt, "the seed of that choice; 0 for a new one at each opening"),
		integer(optionFaultDelay, "100", 0, 3_600_000, "how long a slow transfer takes, in milliseconds"),
	}
}

func readOptions(o hal.Options, ownsProcess bool) (chip.Config, error) {
	config := chip.Config{
		HalfProducts: o.Bool(hal.OptionHalf), HalfVector: o[optionVector] == "float16", Threads: o.Int(hal.OptionThreads),
		Fault: fault.Plan{
			Kind: fault.Kind(o[optionFault]), After: o.Int(optionFaultAfter), OneIn: o.Int(optionFaultOneIn),
			Seed: uint64(o.Int(optionFaultSeed)), Delay: time.Duration(o.Int(optionFaultDelay)) * time.Millisecond,
		},
	}
	if kind := config.Fault.Kind; !ownsProcess && (kind == fault.Crash || kind == fault.Hang) {
		return config, hal.ErrInvalidArgument.Errorf(
			"npu-sim.fault=%s would take this program with it; run the simulator as a plugin process", kind)
	}
	p, err := profile.Load(o[optionProfile])
	if err != nil {
		return config, hal.ErrInvalidArgument.Errorf("option npu-sim.profile: %v", err)
	}
	p.Devices = cmp.Or(o.Int(optionDevices), p.Devices)
	if level := o.Int(optionFrequency); len(p.FrequencyScales) > 0 {
		p.ClockMHz *= p.FrequencyScales[level-1]
	} else if level != defaultFrequency {
		return config, hal.ErrInvalidArgument.Errorf(
			"option npu-sim.frequency needs a profile with frequency levels, such as kirin; %s has none", p.Name)
	}
	config.Profile = p
	return config, nil
}
