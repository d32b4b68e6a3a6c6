package npusim

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk/conformance"
)

// parse reads options written as "half=true profile=mlu".
func parse(text string) hal.Options {
	options := hal.Options{}
	for field := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(field, "=")
		options[name] = value
	}
	return options
}

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, options hal.Options) (hal.DeviceHandle, hal.Stream) {
	t.Helper()
	device, err := Plugin().Backend().Open(t.Context(), 0, hal.DeviceConfig{Options: options})
	check(t, err)
	t.Cleanup(func() { _ = device.Close(context.Background()) })
	stream, err := device.NewStream(t.Context(), hal.StreamConfig{})
	check(t, err)
	return device, stream
}

// ownProfile returns the options for ascend310 with some fields changed.
func ownProfile(t *testing.T, fields string) hal.Options {
	path := filepath.Join(t.TempDir(), "own.json")
	check(t, os.WriteFile(path, []byte(`{"format": 1, "base": "ascend310", `+fields+`}`), 0o600))
	return hal.Options{"profile": path}
}

// The whole suite, for every profile, runs in tests/placement.
func TestConformance(t *testing.T) {
	const products = "^(Conv|MatMul|Attention|pattern|stream|memory)"
	for options, cases := range map[string]string{
		"half=true":               products,
		"profile=kirin half=true": "",
		"vector=float16":          "/float(16|32)/.*/strided$|Norm/",
	} {
		t.Run(options, func(t *testing.T) {
			report := conformance.Test(t, conformance.Config{
				Backend: Plugin().Backend(), Options: parse(options), Quick: true, Run: cases,
			})
			if report.Passed < 50 {
				t.Errorf("too few cases ran: %s", report.Summary())
			}
		})
	}
}

func TestDevicesAnnounceTheirArithmetic(t *testing.T) {
	for options, holds := range map[string]func(hal.DeviceInfo, int) bool{
		"": func(i hal.DeviceInfo, devices int) bool {
			return devices == 2 && i.Class == hal.Simulator && !i.Unified && !i.GraphOnly && i.Saturates &&
				i.Products == 0 && i.Elementwise == 0 && i.MaxStreams == 1024 && i.MaxEvents == 1023 &&
				i.CopyLatency.Microseconds() == 10 && i.CopyRate == 3.2e9
		},
		"half=true":             func(i hal.DeviceInfo, _ int) bool { return i.Products == hal.Float16 && i.Elementwise == 0 },
		"vector=float16":        func(i hal.DeviceInfo, _ int) bool { return i.Products == 0 && i.Elementwise == hal.Float16 },
		"profile=mlu devices=5": func(i hal.DeviceInfo, devices int) bool { return devices == 5 && i.Alignment == 256 },
		"profile=kirin":         func(i hal.DeviceInfo, _ int) bool { return i.GraphOnly },
		"profile=nnrt":          func(i hal.DeviceInfo, _ int) bool { return i.GraphOnly && !i.Saturates },
	} {
		infos, err := Plugin().Backend().Devices(t.Context(), parse(options))
		if check(t, err); !holds(infos[0], len(infos)) {
			t.Errorf("%q gives %d of %+v", options, len(infos), infos[0])
		}
	}
}

func TestBadOptionsNameWhatIsValid(t *testing.T) {
	for want, options := range map[string]hal.Options{
		"ascend310, kirin, mlu, nnrt":       parse("profile=ascend910"),
		"from 1 to 4":                       parse("profile=kirin frequency=5"),
		"such as kirin; nnrt has none":      parse("profile=nnrt frequency=1"),
		"run the simulator as a plugin":     parse("fault=crash"),
		"would take this program":           parse("fault=hang"),
		"poison, out-of-memory":             parse("fault=fire"),
		`"Sin"; the simulator can run: Abs`: ownProfile(t, `"operators": ["Sin"]`),
	} {
		_, err := Plugin().Backend().Devices(t.Context(), options)
		if !errors.Is(err, hal.ErrInvalidArgument) || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v; want %q", options, err, want)
		}
	}
}

func TestRefusalsGiveReasons(t *testing.T) {
	query := func(o op.Op, dtype hal.DType, operands int, shape ...int) hal.Query {
		return hal.Query{Op: o, In: slices.Repeat([]hal.Type{tensor.TypeOf(dtype, shape...)}, operands)}
	}
	pool := func(window, stride int) hal.Query {
		params := op.Params{Window: []int{window}, Strides: []int{stride}}
		return query(op.Op{Kind: op.MaxPool, Params: params}, hal.Float32, 1, 1, 1, 999)
	}
	for _, c := range []struct {
		options string
		query   hal.Query
		want    string
	}{
		{"", query(op.Op{Kind: op.MatMul}, hal.Float32, 2, 4, 4), "half=true"},
		{"half=true", query(op.Op{Kind: op.MatMul}, hal.Float32, 2, 4, 4), ""},
		{"", query(op.Op{Kind: op.MatMul}, hal.Float16, 2, 4, 4), ""},
		{"half=true", query(op.Op{Kind: op.MatMul}, hal.Int32, 2, 4, 4), "the cube unit runs MatMul on"},
		{"half=true", query(op.Op{Kind: op.Conv}, hal.Float32, 2, 1, 1, 2, 2, 2), "not three"},
		{"half=true", query(op.Op{Kind: op.Attention}, hal.Float16, 3, 4, 4), "must round once"},
		{"", query(op.Op{Kind: op.Add}, hal.Int64, 2, 4), "not int64"},
		{"", query(op.Op{Kind: op.Sin}, hal.Float32, 1, 4), "trigonometric"},
		{"", query(op.Op{Kind: op.Erf}, hal.Float32, 1, 4), ""},
		{"profile=kirin", query(op.Op{Kind: op.Erf}, hal.Float32, 1, 4), "not in the operator set of kirin"},
		{"", pool(255, 63), ""},
		{"", pool(256, 1), "spans 256, and the limit is 255"},
		{"", pool(2, 64), "stride is 64"},
	} {
		device, _ := open(t, parse(c.options))
		reasons, err := device.Supports(t.Context(), []hal.Query{c.query})
		if check(t, err); !strings.Contains(reasons[0], c.want) || c.want == "" && reasons[0] != "" {
			t.Errorf("%v on %v with %q: %q; want %q", c.query.Op.Kind, c.query.In, c.options, reasons[0], c.want)
		}
	}
}
