package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/host/modeltest"
	"github.com/gohal/gohal/host/onnx"
)

func planCommand(s *settings) *cobra.Command {
	var inputs inputFlag
	var dot bool
	command := &cobra.Command{
		Use:   "plan MODEL",
		Short: "Show what runs where and why, and the copies between devices",
		Example: "  gohal plan model.onnx --device npu-sim,cpu --option npu-sim.half=true\n" +
			"  gohal plan model.onnx --device cuda,cpu --dot | dot -Tsvg > plan.svg",
		Args: cobra.ExactArgs(1),
		RunE: action(func(ctx context.Context, args []string) error {
			entries, err := inputs.read()
			if err != nil {
				return err
			}
			g, err := onnx.Open(args[0])
			if err != nil {
				return err
			}
			given, err := modeltest.MatchInputs(inputPorts(g), entries)
			if err != nil {
				return err
			}
			return s.withPlacement(ctx, func(rt *host.Runtime, options []host.LoadOption) error {
				for name, t := range given {
					options = append(options, host.WithShape(name, t.Shape()...))
				}
				switch plan, err := rt.Plan(ctx, g, options...); {
				case err != nil:
					return err
				case s.json:
					return printJSON(plan)
				case dot:
					return plan.WriteDOT(os.Stdout)
				default:
					return plan.WriteText(os.Stdout)
				}
			})
		}),
	}
	inputs.declare(command)
	command.Flags().BoolVar(&dot, "dot", false, "print the plan for Graphviz")
	return command
}
