package sdk_test

// The backends that docs/writing-a-backend.md quotes. Each must pass the conformance suite.

import (
	"context"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/conformance"
)

// card stands for a vendor's runtime. A real one would put a device address in Addr.
type card struct{}

func (card) Alloc(size int, _ bool) (sdk.Block, error) {
	return sdk.Block{Bytes: tensor.AlignedBytes(size), Size: size}, nil
}
func (card) Free(sdk.Block, bool)         {}
func (card) NewQueue() (sdk.Queue, error) { return cardQueue{}, nil }
func (card) Close() error                 { return nil }

type cardQueue struct{}

func (cardQueue) Upload(dst sdk.Block, src []byte) error   { copy(dst.Bytes, src); return nil }
func (cardQueue) Download(dst []byte, src sdk.Block) error { copy(dst, src.Bytes); return nil }
func (cardQueue) Sync() error                              { return nil }
func (cardQueue) Close() error                             { return nil }

func newCard() *sdk.Device {
	dev := sdk.NewDevice("Acme X2", sdk.Memory{
		Open: func(hal.DeviceConfig) (sdk.Driver, error) { return card{}, nil },
	})
	dev.Info.Memory = 1 << 30
	dev.Add(op.Copy, sdk.Kernel{Strided: true, StridedResults: true, Run: func(c *sdk.Call) error {
		tensor.Copy(c.Out[0].Bytes, c.Out[0].Layout, c.In[0].Bytes, c.In[0].Layout)
		return nil
	}})
	return dev
}

func bindCumSum(b *sdk.Binding) (sdk.Func, error) {
	outer, size, inner := b.In[0].Shape.Around(b.Op.Axis)
	b.Scratch = 4 * inner
	return func(c *sdk.Call) error {
		x, y := sdk.Data[float32](c.In[0]), sdk.Data[float32](c.Out[0])
		sums := tensor.FromBytes[float32](c.Scratch.Bytes)[:inner]
		for row := range outer * size {
			if row%size == 0 {
				clear(sums)
			}
			for j := range sums {
				sums[j] += x[row*inner+j]
			}
			copy(y[row*inner:], sums)
		}
		return nil
	}, nil
}

// prepareDiv keeps the reciprocal of a divisor that is one constant number.
func prepareDiv(s *sdk.Setup) (sdk.Binder, error) {
	run := sdk.Reference(op.Div, tensor.All).Run
	if divisor := s.Node.In[1].Const; divisor != nil && divisor.Len() == 1 {
		reciprocal := 1 / divisor.Float(0)
		s.Absorb(1)
		run = func(c *sdk.Call) error {
			x, y := sdk.Data[float32](c.In[0]), sdk.Data[float32](c.Out[0])
			for i := range y {
				y[i] = float32(float64(x[i]) * reciprocal)
			}
			return nil
		}
	}
	return func(*sdk.Binding) (sdk.Func, error) { return run, nil }, nil
}

func newTunedCard() *sdk.Device {
	dev, float32s := newCard(), tensor.SetOf(hal.Float32)
	dev.Add(op.Div, sdk.Kernel{DTypes: float32s, Prepare: prepareDiv})
	dev.Add(op.CumSum, sdk.Kernel{DTypes: float32s, Bind: bindCumSum, Accept: func(q hal.Query) string {
		if q.Op.Reverse || q.Op.Exclusive {
			return "it sums only forwards, and inclusively"
		}
		return ""
	}})
	return dev
}

// compile stands for a vendor's compiler; it hands the graph to the reference.
func compile(g *graph.Graph, _ *sdk.Resources) (sdk.Func, error) {
	return func(c *sdk.Call) (err error) {
		in := make([]*hal.Tensor, len(c.In))
		for i, t := range c.In {
			if in[i], err = tensor.Wrap(t.Type(), t.Bytes); err != nil {
				return err
			}
		}
		out, err := graph.Evaluate(context.Background(), g, in, nil)
		for i, t := range out {
			copy(c.Out[i].Bytes, t.Bytes())
		}
		return err
	}, nil
}

func newGraphCard() *sdk.Device {
	dev := newCard()
	dev.Compiler = compile
	for _, kind := range []*op.Kind{op.Relu, op.Add, op.Reshape} {
		dev.Add(kind, sdk.Kernel{DTypes: tensor.SetOf(hal.Float32)})
	}
	return dev
}

var cardPlugin = sdk.Plugin{
	Name: "acme", Version: "0.2.0",
	Options: []hal.Option{
		{Name: "mode", Help: "how work reaches the card", Default: "kernels", Choices: []string{"kernels", "graphs"}},
	},
	Devices: func(options hal.Options) ([]*sdk.Device, error) {
		if options["mode"] == "graphs" {
			return []*sdk.Device{newGraphCard()}, nil
		}
		return []*sdk.Device{newTunedCard()}, nil
	},
}

func TestTheGuidesBackendsConform(t *testing.T) {
	for _, mode := range []string{"kernels", "graphs"} {
		conformance.Test(t, conformance.Config{Backend: cardPlugin.Backend(), Options: hal.Options{"mode": mode}, Quick: true})
	}
}
