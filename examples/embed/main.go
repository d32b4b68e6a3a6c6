// Command embed is the smallest program that runs a model: one binary, with the CPU backend in a
// process of its own. It shows the model of examples/digits a drawing of a one.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/host/onnx"
	"github.com/gohal/gohal/plugins/cpu"
)

func main() {
	cpu.ServeIfAsked() // first: the runtime starts this program again, as its CPU plugin
	if len(os.Args) != 2 {
		log.Fatal("usage: embed examples/digits/model.onnx")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) error {
	rt, err := host.Open(ctx, host.Config{})
	if err != nil {
		return err
	}
	defer rt.Close()
	g, err := onnx.Open(path)
	if err != nil {
		return err
	}
	model, err := rt.Load(ctx, g, host.On("cpu"))
	if err != nil {
		return err
	}
	pixels := make([]float32, 8*8)
	for row := range 8 {
		pixels[row*8+3], pixels[row*8+4] = 1, 1
	}
	out, err := model.Run(ctx, host.Inputs{"image": hal.TensorOf(pixels, 1, 1, 8, 8)})
	if err != nil {
		return err
	}
	fmt.Printf("%.2f\n", hal.Data[float32](out["probabilities"]))
	return nil
}
