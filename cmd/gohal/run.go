package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/host/modeltest"
	"github.com/gohal/gohal/host/tensorfile"
	"github.com/gohal/gohal/internal/printable"
)

func runCommand(s *settings) *cobra.Command {
	var inputs inputFlag
	var output string
	command := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run an ONNX model once, and save or summarise its outputs",
		Example: "  gohal run model.onnx --input image.npy\n" +
			"  gohal run bert.onnx --input input_ids=ids.npy --input attention_mask=mask.npy --output out.npz\n" +
			"  gohal run model.onnx --input batch.npz --device cuda,cpu",
		Args: oneArgument,
		RunE: action(func(ctx context.Context, args []string) error {
			given, err := inputs.read()
			if err = cmp.Or(err, checkDestination(output)); err != nil {
				return err
			}
			return s.withPlacement(ctx, func(rt *host.Runtime, options []host.LoadOption) error {
				model, err := modeltest.Load(ctx, rt, args[0], options...)
				if err != nil {
					return err
				}
				results, err := runOnce(ctx, model, given)
				if err == nil && output != "" {
					err = tensorfile.Write(output, results)
				}
				if err != nil || output != "" && !s.json {
					return err
				}
				return printOutputs(results, s.json)
			})
		}),
	}
	inputs.declare(command)
	command.Flags().StringVarP(&output, "output", "o", "", "save the outputs under their names in this .npz `FILE`, or a lone one as .npy")
	return command
}

func runOnce(ctx context.Context, model *host.Model, given []tensorfile.Entry) ([]tensorfile.Entry, error) {
	inputs, err := modeltest.MatchInputs(model.Inputs(), given)
	if err != nil {
		return nil, err
	}
	outputs, err := model.Run(ctx, modeltest.AsInputs(inputs))
	if err != nil {
		return nil, err
	}
	var results []tensorfile.Entry
	for _, port := range model.Outputs() {
		if t := outputs[port.Name]; t != nil {
			results = append(results, tensorfile.Entry{Name: port.Name, Tensor: t})
			delete(outputs, port.Name) // a model may list an output twice
		}
	}
	return results, nil
}

// shownElements is how many of an output's elements a summary lists.
const shownElements = 10

// outputReport has its numbers as text, since JSON has no NaN and no 64-bit integers.
type outputReport struct {
	Name   string   `json:"name"`
	DType  string   `json:"dtype"`
	Shape  []int    `json:"shape"`
	First  []string `json:"first"`
	Min    string   `json:"min,omitempty"`
	Max    string   `json:"max,omitempty"`
	ArgMax int      `json:"argmax"`
	NaNs   int      `json:"nans"`
}

func summarise(name string, t *hal.Tensor) outputReport {
	r := outputReport{Name: name, DType: t.DType().String(), Shape: append([]int{}, t.Shape()...), First: []string{}, ArgMax: -1}
	lowest := -1
	for i := range t.Len() {
		if i < shownElements {
			r.First = append(r.First, tensorfile.Format(t, i))
		}
		switch v := t.Float(i); {
		case math.IsNaN(v):
			r.NaNs++
		case lowest < 0:
			lowest, r.ArgMax = i, i
		case v < t.Float(lowest):
			lowest = i
		case v > t.Float(r.ArgMax):
			r.ArgMax = i
		}
	}
	if lowest >= 0 {
		r.Min, r.Max = tensorfile.Format(t, lowest), tensorfile.Format(t, r.ArgMax)
	}
	return r
}

func printOutputs(results []tensorfile.Entry, asJSON bool) error {
	reports := make([]outputReport, len(results))
	for i, result := range results {
		reports[i] = summarise(result.Name, result.Tensor)
	}
	if asJSON {
		return printJSON(map[string]any{"outputs": reports})
	}
	for i, r := range reports {
		t := results[i].Tensor
		line := fmt.Sprintf("%s  %v", printable.Line(r.Name), t)
		if r.ArgMax >= 0 && t.Len() > 1 {
			line += fmt.Sprintf("  min %s  max %s at index %d", r.Min, r.Max, r.ArgMax)
		}
		if r.NaNs > 0 {
			line += fmt.Sprintf("  %d NaN", r.NaNs)
		}
		if t.Len() > shownElements {
			r.First = append(r.First, "...")
		}
		if _, err := fmt.Printf("%s\n  [%s]\n", line, strings.Join(r.First, " ")); err != nil {
			return err
		}
	}
	return nil
}
