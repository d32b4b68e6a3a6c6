package placement_test

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/host/modeltest"
	"github.com/gohal/gohal/host/onnx"
)

func under(t testing.TB, variable, path string) string {
	if os.Getenv(variable) == "" {
		t.Skip(variable, "is not set")
	}
	return filepath.Join(os.Getenv(variable), path)
}

func loadSplit(t testing.TB, rt *host.Runtime, folder string) *host.Model {
	model, err := modeltest.Load(t.Context(), rt, filepath.Join(folder, "model.onnx"), host.On("npu-sim,cpu"))
	check(t, err)
	return model
}

func readInputs(t testing.TB, model *host.Model, dataSet string) host.Inputs {
	tensors, err := modeltest.ReadDataSet(dataSet, "input", model.Inputs())
	check(t, err)
	return modeltest.AsInputs(tensors)
}

// worstError returns the largest |got-want|/|want| among the outputs of a folder's data sets.
func worstError(t *testing.T, model *host.Model, folder string) (worst float64) {
	sets, _ := filepath.Glob(filepath.Join(folder, "test_data_set_*"))
	if len(sets) == 0 {
		t.Fatalf("%s has no data", folder)
	}
	for _, set := range sets {
		got, err := model.Run(t.Context(), readInputs(t, model, set))
		expected, readErr := modeltest.ReadDataSet(set, "output", model.Outputs())
		check(t, err, readErr)
		for name, want := range expected {
			if !got[name].Type().Equal(want.Type()) {
				t.Fatalf("%s is %v, want %v", name, got[name].Type(), want.Type())
			}
			var difference, norm float64
			for i, w := range want.Floats() {
				difference, norm = difference+math.Pow(got[name].Float(i)-w, 2), norm+w*w
			}
			worst = max(worst, math.Sqrt(difference/norm))
		}
	}
	return worst
}

func TestRealModelsSurviveHalfProducts(t *testing.T) {
	for _, c := range []struct {
		root, folder string
		convolutions float64 // the share that must be on the NPU
	}{
		{"GOHAL_CORPUS", "magika", 0}, {"GOHAL_CORPUS", "mnist", 0}, {"GOHAL_CORPUS", "ppocr_det", 0},
		{"GOHAL_CORPUS", "silero_vad", 0}, {"GOHAL_CORPUS", "squeezenet_fp16", 0}, {"GOHAL_CORPUS", "yunet", 0},
		{"GOHAL_CORPUS", "ultraface", 0.9}, {"GOHAL_PEERS", "models/resnet50", 0.9},
	} {
		for _, profile := range []string{"ascend310", "kirin"} {
			t.Run(c.folder+"/"+profile, func(t *testing.T) {
				folder := under(t, c.root, c.folder)
				model := loadSplit(t, open(t, host.Config{}, hal.Options{"half": "true", "profile": profile}), folder)
				placed, total := share(model.Plan(), "npu-sim", "Conv")
				worst := worstError(t, model, folder)
				t.Logf("relative error %.2g, with %d of %d convolutions on the NPU", worst, placed, total)
				if !(worst <= 0.05) || float64(placed) < c.convolutions*float64(max(total, 1)) {
					t.Fail()
				}
			})
		}
	}
}

func TestThePrecisionReportFindsMagikasOverflow(t *testing.T) {
	folder := under(t, "GOHAL_CORPUS", "magika")
	g, err := onnx.Open(filepath.Join(folder, "model.onnx"))
	check(t, err)
	for vector, overflows := range map[string]bool{"float16": true, "float32": false} {
		rt := open(t, host.Config{}, hal.Options{"half": "true", "vector": vector})
		inputs := readInputs(t, loadSplit(t, rt, folder), filepath.Join(folder, "test_data_set_0"))
		report, err := rt.CheckPrecision(t.Context(), g, inputs, host.On("npu-sim,cpu"))
		check(t, err)
		n := report.FirstOverflow
		if (n != nil) != overflows || overflows && (n.Op != "ReduceSum" || math.Abs(n.Largest-196_000) > 1000) {
			t.Errorf("with a %s vector unit, the first overflow is %+v", vector, n)
		}
	}
}

func BenchmarkSimulatingResNet50(b *testing.B) {
	folder := under(b, "GOHAL_PEERS", "models/resnet50")
	model := loadSplit(b, open(b, host.Config{Threads: 1}, hal.Options{"half": "true"}), folder)
	inputs := readInputs(b, model, filepath.Join(folder, "test_data_set_0"))
	for b.Loop() {
		_, err := model.Run(b.Context(), inputs)
		check(b, err)
	}
}
