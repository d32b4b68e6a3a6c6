package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/host/modeltest"
	"github.com/gohal/gohal/host/tensorfile"
)

// inputFlag holds the values of --input.
type inputFlag []string

func (f *inputFlag) declare(command *cobra.Command) {
	command.Flags().StringArrayVarP((*[]string)(f), "input", "i", nil,
		"an input, as `NAME=FILE` (.npy or ONNX .pb), or a FILE alone: an .npz, or the model's only input")
}

func (f inputFlag) read() ([]tensorfile.Entry, error) {
	var all []tensorfile.Entry
	for _, text := range f {
		name, path := splitInput(text)
		entries, err := tensorfile.Read(path)
		if err != nil {
			return nil, err
		}
		if name != "" {
			if len(entries) != 1 {
				return nil, usagef("%s holds %d tensors, so give it without NAME=", path, len(entries))
			}
			entries[0].Name = name
		}
		all = append(all, entries...)
	}
	return all, nil
}

// splitInput splits where the rest is a file, since both a name and a path may hold "=".
func splitInput(text string) (name, path string) {
	for start := range text {
		if start == 0 || text[start-1] == '=' {
			if _, err := os.Stat(text[start:]); err == nil {
				return text[:max(start-1, 0)], text[start:]
			}
		}
	}
	if name, path, ok := strings.Cut(text, "="); ok {
		return name, path
	}
	return "", text
}

// orMadeUp gives the entries to the ports, and makes up the inputs that are left, saying so.
func orMadeUp(ports []host.Port, entries []tensorfile.Entry) (map[string]*hal.Tensor, error) {
	tensors, err := modeltest.MatchInputs(ports, entries)
	if err != nil {
		return nil, err
	}
	for _, port := range ports {
		if tensors[port.Name] != nil {
			continue
		}
		if tensors[port.Name], err = modeltest.MakeUp(port); err != nil {
			return nil, err
		}
		showProgress("")
		fmt.Fprintf(os.Stderr, "with a made-up %v for %q; --input gives a real one\n", tensors[port.Name], port.Name)
	}
	return tensors, nil
}
