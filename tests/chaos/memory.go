//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
)

var pssLine = regexp.MustCompile(`(?m)^Pss:\s+(\d+) kB`)

// footprint returns the MB (PSS) and the descriptors of the host and the plugin together.
func (t *trial) footprint() (megabytes float64, descriptors int, _ error) {
	debug.FreeOSMemory()
	for _, pid := range []int{os.Getpid(), t.device.Status().PID} {
		rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		if err != nil {
			return 0, 0, err
		}
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		if err != nil {
			return 0, 0, err
		}
		kB, _ := strconv.Atoi(string(pssLine.FindSubmatch(rollup)[1]))
		megabytes, descriptors = megabytes+float64(kB)/1000, descriptors+len(open)
	}
	return megabytes, descriptors, nil
}

func (t *trial) memory() error {
	random := rand.New(rand.NewPCG(3, 0))
	err := t.flat("runs with random shapes", t.scaled(100_000), func(i int) error {
		return ask(t.ctx, t.model, 1+random.IntN(2000), i)
	})
	if err != nil {
		return err
	}
	return t.flat("load-and-close cycles", t.scaled(1000), func(i int) error {
		model, err := t.load()
		if err != nil {
			return err
		}
		defer model.Close()
		return ask(t.ctx, model, 1, i)
	})
}

// flat samples the footprint after each tenth of the steps. It is flat if its floor in the last
// three samples is not above its ceiling in the second to fourth, when the caches have filled.
func (t *trial) flat(what string, steps int, step func(int) error) error {
	const slack = 1.05 // for the collector, which decides when the plugin's pages go back
	var megabytes []float64
	var descriptors []int
	for i := range steps {
		if err := step(i); err != nil {
			return err
		}
		if (i+1)%(steps/10) == 0 {
			size, open, err := t.footprint()
			if err != nil {
				return err
			}
			megabytes, descriptors = append(megabytes, size), append(descriptors, open)
		}
	}
	held := slices.Min(megabytes[7:]) <= slack*slices.Max(megabytes[1:4]) &&
		slices.Min(descriptors[7:]) <= slices.Max(descriptors[1:4])
	t.promise(t.short || held, "over %d %s, by tenths: %.0f MB, %v descriptors", steps, what, megabytes, descriptors)
	return nil
}
