package onnx_test

import (
	"errors"
	"testing"
	"testing/fstest"

	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host/onnx"
	"github.com/gohal/gohal/host/onnx/internal/onnxtest"
)

// checkRefusal fails for an error that is the importer's own fault.
func checkRefusal(t *testing.T, err error) {
	if err != nil && !errors.Is(err, tensor.ErrInvalidArgument) && !errors.Is(err, tensor.ErrUnsupported) {
		t.Fatal(err)
	}
}

func FuzzModel(f *testing.F) {
	for i, c := range operatorCases(f) {
		for _, d := range []int{1, 2 * (i % 2)} {
			m, _ := c.model(declarations[d].declare)
			f.Add(onnxtest.Encode(m))
		}
	}
	for _, p := range programs() {
		f.Add(onnxtest.Encode(p.model))
	}
	f.Add(externalModel("w.bin", 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		g, err := onnx.OpenFS(fstest.MapFS{"m.onnx": {Data: data}, "w.bin": {Data: weights}}, "m.onnx")
		if checkRefusal(t, err); err == nil {
			for _, constant := range g.Constants() {
				if err := constant.Check(); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}

func FuzzTensor(f *testing.F) {
	for _, data := range storedTensors() {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		name, read, err := onnx.ReadTensor(data)
		if checkRefusal(t, err); err != nil {
			return
		}
		again, reread, err := onnx.ReadTensor(onnxtest.EncodeTensor(onnxtest.Stored(name, read)))
		if err != nil || again != name || !reread.Type().Equal(read.Type()) || string(reread.Bytes()) != string(read.Bytes()) {
			t.Fatalf("%q %v came back as %q %v, %v", name, read, again, reread, err)
		}
	})
}
