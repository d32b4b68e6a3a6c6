//go:build linux

package main

import (
	"context"
	"errors"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host"
)

const (
	width  = 64
	layers = 4
)

var errWrong = errors.New("wrong answer")

// load loads a stack of dense layers, each of which rotates a row by one place and adds 1. So the
// answer to any input is known exactly, and depends on every weight.
func (t *trial) load() (*host.Model, error) {
	b := graph.NewBuilder()
	x := b.Input("x", tensor.TypeOf(hal.Float32, tensor.Dynamic, width))
	for range layers {
		rotation := make([]float32, width*width)
		for i := range width {
			rotation[i*width+(i+1)%width] = 1
		}
		x = b.Do(op.MatMul, x, graph.Constant(hal.TensorOf(rotation, width, width)))
		x = b.Do(op.Relu, b.Do(op.Add, x, graph.Constant(hal.TensorOf(slices.Repeat([]float32{1}, width)))))
	}
	b.Output("y", x)
	g, err := b.Graph()
	if err != nil {
		return nil, err
	}
	return t.rt.Load(t.ctx, g, host.On("cpu"))
}

// ask runs the model on an input made from tag, and returns errWrong unless the answer is to that.
func ask(ctx context.Context, model *host.Model, rows, tag int) error {
	x := make([]float32, rows*width)
	for i := range x {
		x[i] = float32((tag + 31*i) % (1 << 23))
	}
	outputs, err := model.Run(ctx, host.Inputs{"x": hal.TensorOf(x, rows, width)})
	if err != nil {
		return err
	}
	y := hal.Data[float32](outputs["y"])
	if len(y) != len(x) {
		return errWrong
	}
	for i, v := range x {
		if y[i/width*width+(i+layers)%width] != v+layers {
			return errWrong
		}
	}
	return nil
}
