package onnx_test

import (
	"errors"
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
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
		if err != nil || again != name || !reread.Type().Equal(read.Type()) ||
			string(reread.Bytes()) != string(read.Bytes()) {
			t.Fatalf("%q %v came back as %q %v, %v", name, read, again, reread, err)
		}
	})
}

// TestNonsenseNodes spoils the operator cases in ways that keep the file well formed, which
// random bytes seldom do.
func TestNonsenseNodes(t *testing.T) {
	cases, random := operatorCases(t), rand.New(rand.NewPCG(1, 2))
	for range *nonsenseNodes {
		c := *pick(random, cases)
		c.inputs = slices.Clone(c.inputs)
		for range 1 + random.IntN(2) {
			c.spoil(random, pick(random, cases))
		}
		d := pick(random, declarations)
		m, _ := c.model(d.declare)
		if _, err := onnx.Parse(onnxtest.Encode(m)); errors.Is(err, tensor.ErrInternal) {
			t.Errorf("%v with %s: %v", c, d.name, err)
		}
	}
}

var nonsenseNodes = flag.Int("nonsense", 3000, "nodes that TestNonsenseNodes tries")

func pick[T any](random *rand.Rand, list []T) T { return list[random.IntN(len(list))] }

var wholeNumber = regexp.MustCompile(`[=\[, ]-?\d+\b`)

func (c *operatorCase) spoil(random *rand.Rand, other *operatorCase) {
	extreme := func(text string) string {
		return wholeNumber.ReplaceAllStringFunc(text, func(number string) string {
			if random.IntN(2) == 0 {
				return number
			}
			return number[:1] + pick(random, []string{
				"0", "-1", "1", "2", "-5", "17", "16777216", "9223372036854775807", "-9223372036854775808",
			})
		})
	}
	donors := append(strings.Fields("_ float32[] float32[0] int64[0] int64[20] float32[1,0,1,1]"), other.inputs...)
	switch i := random.IntN(len(c.inputs) + 1); {
	case random.IntN(8) == 0:
		c.opset, c.results = other.opset, other.results
	case random.IntN(4) == 0 && !strings.Contains(c.attributes, "]:"):
		c.attributes = extreme(c.attributes)
	case i == len(c.inputs):
		c.inputs = append(c.inputs, pick(random, donors))
	case random.IntN(2) == 0 && strings.Contains(c.inputs[i], " "):
		typ, elements, _ := strings.Cut(c.inputs[i], " ")
		c.inputs[i] = typ + extreme(" "+elements)
	default:
		c.inputs[i] = pick(random, donors)
	}
}
