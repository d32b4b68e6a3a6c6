package conformance_test

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/reference"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/conformance"
)

// fault is a deliberately broken backend, the case that is meant to catch it, and what that says.
type fault struct {
	backend        hal.Backend
	caught, saying string
}

func TestEachFaultIsCaughtByItsCase(t *testing.T) {
	faults := kernelFaults()
	maps.Copy(faults, arithmeticFaults())
	maps.Copy(faults, handleFaults(t))
	for name, f := range faults {
		t.Run(name, func(t *testing.T) {
			config := conformance.Config{Backend: f.backend, Run: "^" + regexp.QuoteMeta(f.caught) + "$"}
			if f.saying == "hung" || f.saying == "outlives" {
				config.Timeout = 3 * time.Second
				t.Parallel()
			}
			got := run(t, config).Cases[0]
			if got.Name != f.caught || got.Status != conformance.Failed || !strings.Contains(got.Detail, f.saying) {
				t.Errorf("%s must fail, saying %q; got %v", f.caught, f.saying, got)
			}
			config.Backend, config.Timeout = pluginOf(referenceDevice()).Backend(), 0
			if err := run(t, config).Err(); err != nil {
				t.Errorf("without the fault: %v", err)
			}
		})
	}
}

func withKernel(k *op.Kind, kernel sdk.Kernel) hal.Backend {
	dev := sdk.NewDevice("broken", sdk.HostMemory())
	dev.Add(k, kernel)
	return pluginOf(dev).Backend()
}

// spoiled runs the reference kernel, and then does some harm.
func spoiled(k *op.Kind, harm func(c *sdk.Call)) hal.Backend {
	return withKernel(k, sdk.Kernel{Run: func(c *sdk.Call) error {
		err := sdk.Reference(k, tensor.All).Run(c)
		harm(c)
		return err
	}})
}

// mapping computes each element in float64, and leaves the rounding to the result's type.
func mapping(k *op.Kind, f func(x float64) float64) hal.Backend {
	return withKernel(k, sdk.Kernel{Run: func(c *sdk.Call) error {
		in, out := wrap(c.In)[0], wrap(c.Out)[0]
		for i := range out.Len() {
			out.SetFloat(i, f(in.Float(i)))
		}
		return nil
	}})
}

// reluOver ignores the layouts, and does count more elements than there are.
func reluOver(more int) sdk.Func {
	return func(c *sdk.Call) error {
		n := c.Out[0].Len() + more
		x, y := unsafe.Slice(&sdk.Data[float32](c.In[0])[0], n), unsafe.Slice(&sdk.Data[float32](c.Out[0])[0], n)
		for i := range y {
			y[i] = max(x[i], 0)
		}
		return nil
	}
}

func kernelFaults() map[string]fault {
	const relu = "Relu/float32/ragged/launch"
	openOnly := func(q hal.Query) string {
		if q.In[0].Static() {
			return "not today"
		}
		return ""
	}
	return map[string]fault{
		"overrun":      {withKernel(op.Relu, sdk.Kernel{Run: reluOver(1)}), relu, "guard byte"},
		"skipped tail": {withKernel(op.Relu, sdk.Kernel{Run: reluOver(-1)}), relu, "poison"},
		"ignored stride": {
			withKernel(op.Relu, sdk.Kernel{Strided: true, Run: reluOver(0)}), "Relu/float32/ragged/strided", "elements are wrong",
		},
		"changed operand": {spoiled(op.Relu, func(c *sdk.Call) { c.In[0].Bytes[9]++ }), relu, "operand 0 was changed"},
		"panic":           {spoiled(op.Relu, func(*sdk.Call) { panic("oops") }), relu, "oops"},
		"false claim": {
			withKernel(op.Relu, sdk.Kernel{Run: func(*sdk.Call) error { return hal.ErrUnsupported }}), relu, "unsupported",
		},
		"claim withdrawn": {withKernel(op.Erf, sdk.Kernel{Accept: openOnly}), "Erf/claims", "skips it"},
		"empty sum left unwritten": {withKernel(op.MatMul, sdk.Kernel{Run: func(c *sdk.Call) error {
			if c.In[0].Len() == 0 {
				return nil
			}
			return reference.Run(c.Op, wrap(c.In), wrap(c.Out))
		}}), "MatMul/float32/no-terms/launch", "poison"},
		"weights packed wrongly": {withKernel(op.MatMul, sdk.Kernel{Prepare: packTransposed}),
			"MatMul/float32/aligned/graph", "elements are wrong"},
		"bad index forgiven": {withKernel(op.Gather, sdk.Kernel{Run: func(c *sdk.Call) error {
			_ = reference.Run(c.Op, wrap(c.In), wrap(c.Out))
			return nil
		}}), "error/bad-index-Gather", "with index 5"},
		"random offset ignored": {withKernel(op.RandomUniform, sdk.Kernel{Run: func(c *sdk.Call) error {
			o := *c.Op
			o.Offset = 0
			return reference.Run(&o, nil, wrap(c.Out))
		}}), "random/offset-continues", "from offset 100"},
	}
}

// packTransposed is right only where the second operand is not a weight.
func packTransposed(s *sdk.Setup) (sdk.Binder, error) {
	return func(*sdk.Binding) (sdk.Func, error) {
		return func(c *sdk.Call) error {
			in := wrap(c.In)
			if weights := s.Node.In[1].Const; weights != nil {
				packed, _ := reference.Apply(op.Op{Kind: op.Transpose}, weights)
				in[1] = packed[0]
			}
			return reference.Run(c.Op, in, wrap(c.Out))
		}, nil
	}, nil
}

func roundTo(dtype hal.DType, v float64) float64 { return tensor.ScalarOf(dtype, v).Float(0) }

// rowwise computes each row of the result from the operand's.
func rowwise(k *op.Kind, f func(row []float64) []float64) hal.Backend {
	return withKernel(k, sdk.Kernel{Run: func(c *sdk.Call) error {
		out, at := wrap(c.Out)[0], 0
		for row := range slices.Chunk(wrap(c.In)[0].Floats(), c.In[0].Shape[len(c.In[0].Shape)-1]) {
			for _, v := range f(row) {
				out.SetFloat(at, v)
				at++
			}
		}
		return nil
	}})
}

func sumIn(dtype hal.DType, terms []float64, f func(float64) float64) (sum float64) {
	for _, v := range terms {
		sum = roundTo(dtype, sum+roundTo(dtype, f(v)))
	}
	return sum
}

func same(v float64) float64 { return v }

func each(row []float64, f func(float64) float64) []float64 {
	for i, v := range row {
		row[i] = f(v)
	}
	return row
}

func arithmeticFaults() map[string]fault {
	truncate := func(v float64) float64 { return float64(math.Float32frombits(math.Float32bits(float32(v)) &^ 0xffff)) }
	nudge := func(steps func(x float64) float64) func(float64) float64 {
		return func(x float64) float64 { return math.Exp(x) * (1 + steps(x)*0x1p-24) }
	}
	return map[string]fault{
		"biased rounding": {
			mapping(op.Tanh, func(x float64) float64 { return truncate(math.Tanh(x)) }),
			"Tanh/bfloat16/ragged/launch", "signed mean error away from zero",
		},
		"biased approximation": {
			mapping(op.Exp, nudge(func(float64) float64 { return 4 })), "Exp/float32/ragged/launch", "the signed mean error is",
		},
		"noisy approximation": {
			mapping(op.Exp, nudge(func(x float64) float64 { return math.Copysign(7, math.Sin(1e5*x)) })),
			"Exp/float32/ragged/launch", "the mean error is",
		},
		"truncating cast": {mapping(op.Cast, truncate), "Cast/float32/to-bfloat16/launch", "elements are wrong"},
		"cast rounds twice": {
			mapping(op.Cast, func(x float64) float64 { return roundTo(hal.Float32, x) }),
			"Cast/float64/ties-to-float16/launch", "elements are wrong",
		},
		"halves round away": {mapping(op.Round, math.Round), "Round/float32/special/launch", "elements are wrong"},
		"NaN dropped": {mapping(op.Relu, func(x float64) float64 {
			if x > 0 {
				return x
			}
			return 0
		}), "Relu/float32/special/launch", "should be NaN"},
		"denormals flushed": {mapping(op.Neg, func(x float64) float64 { return -flush(hal.Float32, x) }),
			"Neg/float32/special/launch", "elements are wrong"},
		"overflow saturated": {mapping(op.Exp, func(x float64) float64 { return min(math.Exp(x), 65504) }),
			"Exp/float16/special/launch", "is 65504"},
		"16-bit accumulation": {
			rowwise(op.ReduceSum, func(row []float64) []float64 { return []float64{sumIn(hal.Float16, row, same)} }),
			"ReduceSum/float16/long-positive/launch", "elements are wrong",
		},
		"softmax overflows": {rowwise(op.Softmax, func(row []float64) []float64 {
			sum := sumIn(hal.Float32, row, math.Exp)
			return each(row, func(v float64) float64 { return math.Exp(v) / sum })
		}), "Softmax/float32/high/launch", "is NaN"},
		"variance cancels": {rowwise(op.LayerNorm, func(row []float64) []float64 {
			mean := sumIn(hal.Float32, row, same) / float64(len(row))
			square := sumIn(hal.Float32, row, func(v float64) float64 { return v * v }) / float64(len(row))
			return each(row, func(v float64) float64 { return (v - mean) / math.Sqrt(square-mean*mean+1e-5) })
		}), "LayerNorm/float32/offset/launch", "elements are wrong"},
		"16-bit products unannounced": {
			pluginOf(coarseDevice(hal.DeviceInfo{Products: hal.Float16}, op.MatMul)).Backend(),
			"MatMul/float32/ragged/launch", "elements are wrong",
		},
	}
}

func flush(dtype hal.DType, v float64) float64 {
	if math.Abs(v) < 0x1p-126 || dtype == hal.Float16 && math.Abs(v) < 0x1p-14 {
		return 0
	}
	return v
}

// coarseDevice computes in the way that info describes, but does not announce it.
func coarseDevice(info hal.DeviceInfo, kinds ...*op.Kind) *sdk.Device {
	dev := sdk.NewDevice("coarse", sdk.HostMemory())
	narrow := func(t *hal.Tensor, to hal.DType) *hal.Tensor {
		if t.DType() != hal.Float32 || to == 0 {
			to = t.DType()
		}
		for i := 0; tensor.Floats.Has(to) && i < t.Len(); i++ {
			v := roundTo(to, t.Float(i))
			if info.Saturates && to == hal.Float16 && math.IsInf(v, 0) && !math.IsInf(t.Float(i), 0) {
				v = math.Copysign(65504, v)
			}
			if info.FlushesDenormals {
				v = flush(to, v)
			}
			t.SetFloat(i, v)
		}
		return t
	}
	for _, k := range kinds {
		operands, results := info.Elementwise, info.Elementwise
		if k == op.MatMul || k == op.Conv {
			operands, results = info.Products, 0
		}
		dev.Add(k, sdk.Kernel{DTypes: tensor.SetOf(hal.Float32, hal.Float16), Run: func(c *sdk.Call) error {
			in, out := wrap(c.In), wrap(c.Out)
			for i := range in {
				in[i] = narrow(in[i].Clone(), operands)
			}
			err := reference.Run(c.Op, in, out)
			narrow(out[0], results)
			return err
		}})
	}
	return dev
}

func TestLimitsFollowWhatTheDeviceAnnounces(t *testing.T) {
	kinds := []*op.Kind{
		op.MatMul, op.Conv, op.Add, op.Mul, op.Div, op.Exp, op.Floor, op.Less, op.Gelu, op.Relu, op.Softmax,
		op.LayerNorm, op.ReduceSum, op.ArgMax,
	}
	names := []string{"Attention", "Fused"} // decomposed, so that each step rounds
	for _, k := range kinds {
		names = append(names, k.Name)
	}
	for name, info := range map[string]hal.DeviceInfo{
		"bfloat16 products": {Products: hal.BFloat16},
		"bfloat16":          {Products: hal.BFloat16, Elementwise: hal.BFloat16},
		"flushing":          {FlushesDenormals: true},
		"an NPU's float16":  {Products: hal.Float16, Elementwise: hal.Float16, Saturates: true, FlushesDenormals: true},
	} {
		t.Run(name, func(t *testing.T) {
			dev := coarseDevice(info, kinds...)
			config := conformance.Config{
				Backend: pluginOf(dev).Backend(), Quick: true, Run: "^(" + strings.Join(names, "|") + ")/float(16|32)/.*/launch",
			}
			if run(t, config).Failed == 0 {
				t.Error("it passes without announcing its arithmetic")
			}
			dev.Info.Products, dev.Info.Elementwise = info.Products, info.Elementwise
			dev.Info.Saturates, dev.Info.FlushesDenormals = info.Saturates, info.FlushesDenormals
			conformance.Test(t, config)
		})
	}
}
