package host_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/plugins/cpu"
)

func ExampleRuntime_Load() {
	ctx := context.Background()
	rt, err := host.Open(ctx, host.Config{Backends: []hal.Backend{cpu.Plugin().Backend()}})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	b := graph.NewBuilder()
	x := b.Input("x", tensor.TypeOf(hal.Float32, tensor.Dynamic, 2), "batch")
	weights := graph.Constant(hal.TensorOf([]float32{1, -1, 1, 1}, 2, 2))
	b.Output("y", b.Do(op.Relu, b.Do(op.MatMul, x, weights)))
	g, err := b.Graph()
	if err != nil {
		log.Fatal(err)
	}

	model, err := rt.Load(ctx, g, host.On("cpu"))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(ctx, host.Inputs{"x": hal.TensorOf([]float32{3, 1}, 1, 2)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Inputs(), hal.Data[float32](out["y"]))
	// Output: ["x" float32[batch,2]] [4 0]
}
