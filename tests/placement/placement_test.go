// Package placement_test runs models across several plugin processes: the NPU simulator, the CPU
// and the example backend. Tests on other people's models skip without GOHAL_CORPUS and GOHAL_PEERS.
package placement_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/host/modeltest"
	"github.com/gohal/gohal/plugins/cpu"
	npusim "github.com/gohal/gohal/plugins/npu-sim"
	"github.com/gohal/gohal/sdk/conformance"
)

func TestMain(m *testing.M) {
	cpu.ServeIfAsked()
	npusim.ServeIfAsked()
	os.Exit(m.Run())
}

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// open returns a runtime whose CPU and simulator are this test binary.
func open(t testing.TB, config host.Config, simulator hal.Options) *host.Runtime {
	config.PluginDirs = append(config.PluginDirs, t.TempDir())
	config.Options = map[string]hal.Options{"npu-sim": simulator}
	rt, err := host.Open(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { _ = rt.Close() })
	return rt
}

// share returns how many nodes of an operator a plugin has in a plan, and how many there are.
func share(plan *host.Plan, plugin, operator string) (placed, total int) {
	for _, n := range plan.Nodes {
		if n.Op == operator {
			if total++; strings.HasPrefix(n.Device, plugin+":") {
				placed++
			}
		}
	}
	return placed, total
}

func TestTheExampleBackendGetsItsShare(t *testing.T) {
	dir := t.TempDir()
	build := exec.Command("go", "build", "-o", filepath.Join(dir, "gohal-plugin-acme"+executableSuffix()))
	build.Dir = "../../examples/plugin-acme"
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	rt, on := open(t, host.Config{PluginDirs: []string{dir}}, nil), host.On("acme,cpu")
	try := func(t *testing.T, folder string) {
		model, err := modeltest.Load(t.Context(), rt, filepath.Join(folder, "model.onnx"), on)
		check(t, err)
		products, _ := share(model.Plan(), "acme", "MatMul")
		if convolutions, total := share(model.Plan(), "cpu", "Conv"); products == 0 || convolutions != total {
			t.Errorf("acme has %d products: %s", products, model.Plan().Summary())
		}
		if c := modeltest.Check(t.Context(), rt, folder, on); c.Status != modeltest.Passed {
			t.Errorf("%s: %s", c.Status, c.Detail)
		}
	}
	t.Run("digits", func(t *testing.T) { try(t, "../../examples/digits") })
	t.Run("mnist", func(t *testing.T) { try(t, under(t, "GOHAL_CORPUS", "mnist")) })
}

func executableSuffix() string {
	if runtime.GOOS == "windows" {
		return ".exe"
	}
	return ""
}

func TestEveryProfileConforms(t *testing.T) {
	if os.Getenv("GOHAL_SLOW") == "" {
		t.Skip("it takes minutes; set GOHAL_SLOW=1")
	}
	for _, profile := range []string{"ascend310", "mlu", "kirin", "nnrt"} {
		for name, options := range map[string]hal.Options{
			"float32": {}, "half": {"half": "true"}, "all-float16": {"half": "true", "vector": "float16"},
		} {
			options["profile"] = profile
			t.Run(profile+"/"+name, func(t *testing.T) {
				conformance.Test(t, conformance.Config{Backend: npusim.Plugin().Backend(), Options: options})
			})
		}
	}
}
