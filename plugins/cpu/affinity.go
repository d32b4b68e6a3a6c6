package cpu

import (
	"cmp"
	"slices"

	"github.com/gohal/gohal/hal"
)

// core is one that this process may run on. Only the order of speeds means anything.
type core struct{ id, speed int }

// chooseCores returns the cores to pin threads to, in the order in which to use them.
func chooseCores(listed []int, mode string) ([]int, error) {
	allowed, err := allowedCores()
	if err != nil {
		return nil, err
	}
	ranked := rankCores(allowed, mode)
	for i, id := range listed {
		if !slices.Contains(ranked, id) || slices.Contains(listed[:i], id) {
			return nil, hal.ErrInvalidArgument.Errorf("option cpu.%s has core %d, and must hold different cores out of %v",
				optionCores, id, slices.Sorted(slices.Values(ranked)))
		}
	}
	if len(listed) > 0 {
		return listed, nil
	}
	return ranked, nil
}

// rankCores puts the fastest cores first or, in the middle mode, those that are neither the
// fastest nor the slowest.
func rankCores(cores []core, mode string) []int {
	cores = slices.SortedStableFunc(slices.Values(cores), func(a, b core) int { return cmp.Compare(b.speed, a.speed) })
	var first, rest []int
	for _, c := range cores {
		if mode == affinityMiddle && c.speed < cores[0].speed && c.speed > cores[len(cores)-1].speed {
			first = append(first, c.id)
		} else {
			rest = append(rest, c.id)
		}
	}
	return append(first, rest...)
}
