package tests

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/host/modeltest"
	"github.com/gohal/gohal/sdk/conformance"
)

const products = "^(MatMul|Conv|Attention|pattern)"

func (m *machine) conform(config conformance.Config) *conformance.Report {
	config.Plugin, config.Options, config.Timeout = m.plugin, m.options, patience
	report := conformance.Test(m.t, config)
	if report == nil || report.Passed == 0 {
		m.t.Fatal("no case passed")
	}
	return report
}

func TestConformance(t *testing.T) {
	report := standin(t).conform(conformance.Config{})
	for _, c := range report.Cases {
		if c.Status == conformance.Unsupported {
			t.Log(c)
		}
	}
}

// With one processor, small shapes take the paths that are meant for large ones.
func TestConformanceInTheOtherThreadOrder(t *testing.T) {
	standin(t, "REVERSE=1", "PROCESSORS=1").conform(conformance.Config{Quick: true})
}

func TestConformanceOfProducts(t *testing.T) {
	for name, options := range map[string][]string{
		"tf32":        {"tf32", "true"},
		"cublas":      {"cublas", "always"},
		"half+cublas": {"half", "true", "cublas", "always"},
	} {
		t.Run(name, func(t *testing.T) {
			m := anyMachine(t).with(options...)
			m.conform(conformance.Config{Run: products, Quick: standinDir != ""})
			if used := len(m.events("cublas product")) > 0; standinDir != "" && used != (m.options["cublas"] != "") {
				t.Errorf("cuBLAS was used: %v", used)
			}
		})
	}
	t.Run("no tensor cores", func(t *testing.T) {
		standin(t, "ARCHITECTURE=75").with("tf32", "true").conform(conformance.Config{Run: "^MatMul/b?float", Quick: true})
	})
}

func TestModels(t *testing.T) {
	corpus := os.Getenv("GOHAL_CORPUS")
	if corpus == "" {
		t.Skip("GOHAL_CORPUS is not set")
	}
	for _, name := range []string{"mnist", "ultraface"} {
		t.Run(name, func(t *testing.T) {
			c := modeltest.Check(t.Context(), standin(t).runtime(), filepath.Join(corpus, name), host.On("cuda"))
			if c.Status != modeltest.Passed {
				t.Errorf("%s: %s", c.Status, c.Detail)
			}
		})
	}
}
