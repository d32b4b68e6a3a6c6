package wire_test

import (
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/launch"
	"github.com/gohal/gohal/internal/testgraph"
	"github.com/gohal/gohal/sdk/conformance"
)

// Not parallel, since the suite counts goroutines.
func TestTheClientConforms(t *testing.T) {
	for name, portable := range map[string]bool{"ring": false, "grpc": true} {
		t.Run(name, func(t *testing.T) {
			backend := start(t, launch.Config{Portable: portable}).Backend()
			conformance.Test(t, conformance.Config{Backend: backend, Quick: true, Run: "^(memory|stream|event|error|graph|cancel|shutdown|concurrency)/"})
		})
	}
}

func TestRandomGraphsCrossUnchanged(t *testing.T) {
	onBothCarriers(t, func(t *testing.T, config launch.Config) {
		r := newRig(t, config)
		for seed := range uint64(40) {
			c := testgraph.New(seed, testgraph.Options{})
			run, in := &hal.Run{Program: must(r.device.Compile(t.Context(), c.Graph))(t)}, c.Inputs(0)
			for _, tensor := range in {
				run.Inputs = append(run.Inputs, hal.Argument{Host: tensor})
			}
			var out []*hal.Tensor
			for _, result := range must(r.Run(t.Context(), run))(t) {
				out = append(out, result.Host)
			}
			if err := c.Check(in, out, 1e-4); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
			check(t, r.device.Release(t.Context(), run.Program))
		}
	})
}
