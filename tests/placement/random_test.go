package placement_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/internal/testgraph"
)

var seeds = flag.Uint64("seeds", 40, "how many random graphs to try on each list of devices")

// freeLink returns a built-in profile with copies so cheap that placement absorbs no real work.
func freeLink(t *testing.T, base string) string {
	path := filepath.Join(t.TempDir(), "free.json")
	text := `{"format": 1, "base": "` + base + `", "link_latency_us": 0, "link_gbps": 1e6}`
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// scatter denies the first simulated device a random third of the operators, and may ask for overlap.
func scatter(seed uint64) []host.LoadOption {
	random, denied := rand.New(rand.NewPCG(seed, 0)), []string{}
	for _, kind := range op.All() {
		if random.IntN(3) == 0 {
			denied = append(denied, kind.Name)
		}
	}
	options := []host.LoadOption{host.Deny("npu-sim:0", denied...)}
	if seed%2 == 0 {
		options = append(options, host.Overlap())
	}
	return options
}

func TestRandomGraphsAgreeWhereverTheyRun(t *testing.T) {
	const float32Error, float16Error = 1e-4, 2e-2
	for name, c := range map[string]struct {
		list      string
		options   hal.Options
		tolerance float64
	}{
		"cpu":           {"cpu", nil, float32Error},
		"split":         {"npu-sim,cpu", hal.Options{"profile": freeLink(t, "ascend310")}, float32Error},
		"three devices": {"npu-sim:0,npu-sim:1,cpu", hal.Options{"profile": freeLink(t, "mlu")}, float32Error},
		"whole graphs":  {"npu-sim,cpu", hal.Options{"profile": freeLink(t, "kirin")}, float32Error},
		"half":          {"npu-sim,cpu", hal.Options{"profile": freeLink(t, "nnrt"), "half": "true"}, float16Error},
	} {
		t.Run(name, func(t *testing.T) {
			rt, split := open(t, host.Config{}, c.options), uint64(0)
			for seed := range *seeds {
				options := []host.LoadOption{host.On(c.list)}
				if c.options != nil {
					options = append(options, scatter(seed)...)
				}
				if agrees(t, rt, seed, c.tolerance, options).Stages > 1 {
					split++
				}
			}
			if c.options != nil && split < *seeds/2 {
				t.Errorf("only %d of %d graphs were split", split, *seeds)
			}
		})
	}
}

// agrees compares one random graph with the reference on a few shapes, and returns its plan.
func agrees(t *testing.T, rt *host.Runtime, seed uint64, tolerance float64, options []host.LoadOption) *host.Plan {
	c := testgraph.New(seed, testgraph.Options{})
	model, err := rt.Load(t.Context(), c.Graph, options...)
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	defer model.Close()
	for _, variant := range []uint64{0, 1, 0} {
		tensors, inputs, results := c.Inputs(variant), host.Inputs{}, []*hal.Tensor{}
		for i, v := range c.Graph.Inputs {
			inputs[v.Name] = tensors[i]
		}
		outputs, err := model.Run(t.Context(), inputs)
		if err == nil {
			for _, out := range c.Graph.Outputs {
				results = append(results, outputs[out.Name])
			}
			err = c.Check(tensors, results, tolerance)
		}
		if err != nil {
			t.Errorf("seed %d, variant %d: %v", seed, variant, err)
		}
	}
	return model.Plan()
}
