package onnx_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/host/modeltest"
	"github.com/gohal/gohal/host/onnx"
	"github.com/gohal/gohal/plugins/cpu"
)

// folders returns the cases in a folder below the one that an environment variable names.
func folders(t testing.TB, variable, below string) []string {
	if os.Getenv(variable) == "" {
		t.Skipf("%s is not set", variable)
	}
	found, err := modeltest.Find(filepath.Join(os.Getenv(variable), below))
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// rightAnswerFails matches the six cases that docs/onnx.md explains.
var rightAnswerFails = regexp.MustCompile(`^test_(qlinearmatmul_[23]D_int8_float(16|32)|dft_inverse(_opset19)?)$`)

func TestOtherPeoplesModels(t *testing.T) {
	for _, set := range []struct {
		variable, below string
		passing         int
	}{
		{"GOHAL_PEERS", "suite/node", 1416}, {"GOHAL_PEERS", "suite/pytorch-converted", 82},
		{"GOHAL_PEERS", "suite/pytorch-operator", 35}, {"GOHAL_PEERS", "suite/simple", 7},
		{"GOHAL_PEERS", "models", 5}, {"GOHAL_CORPUS", "", 7},
	} {
		t.Run(filepath.Join(set.variable, set.below), func(t *testing.T) {
			dirs := folders(t, set.variable, set.below)
			rt, err := host.Open(t.Context(), host.Config{Backends: []hal.Backend{cpu.Plugin().Backend()}})
			if err != nil {
				t.Fatal(err)
			}
			defer rt.Close()
			passed := 0
			for _, dir := range dirs {
				switch c := modeltest.Check(t.Context(), rt, dir, host.On("cpu")); {
				case c.Status == modeltest.Passed:
					passed++
				case c.Status == modeltest.Failed && !rightAnswerFails.MatchString(filepath.Base(dir)):
					t.Errorf("%s: %s", c.Name, c.Detail)
				}
			}
			if passed < set.passing {
				t.Errorf("%d cases pass, and %d should", passed, set.passing)
			}
		})
	}
}

// BenchmarkOpen sets opening each model beside merely reading its file.
func BenchmarkOpen(b *testing.B) {
	for _, dir := range append(folders(b, "GOHAL_CORPUS", ""), folders(b, "GOHAL_PEERS", "models")...) {
		name := filepath.Join(dir, "model.onnx")
		measure := func(label string, f func() error) {
			b.Run(filepath.Base(dir)+"/"+label, func(b *testing.B) {
				for b.Loop() {
					if err := f(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		measure("read", func() error { _, err := os.ReadFile(name); return err })
		measure("open", func() error { _, err := onnx.Open(name); return err })
	}
}
