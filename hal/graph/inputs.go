package graph

import (
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal/tensor"
)

// CheckInputs reports types that do not fit the graph's inputs. Sizes that share a name need not
// agree: exporters reuse names freely, and the operators check what matters.
func (g *Graph) CheckInputs(types []tensor.Type) error {
	if len(types) != len(g.Inputs) {
		wanted := make([]string, len(g.Inputs))
		for i, v := range g.Inputs {
			wanted[i] = strings.TrimSpace(v.Name + " " + v.typ.Named(v.Dims))
		}
		return tensor.ErrInvalidArgument.Errorf("the graph takes %d inputs (%s), and is given %d",
			len(wanted), strings.Join(wanted, ", "), len(types))
	}
	for i, v := range g.Inputs {
		if !v.typ.Admits(types[i]) {
			name := strconv.Quote(v.Name)
			if v.Name == "" {
				name = strconv.Itoa(i)
			}
			return tensor.ErrInvalidArgument.Errorf("input %s must be %s, and is %v", name, v.typ.Named(v.Dims), types[i])
		}
	}
	return nil
}
