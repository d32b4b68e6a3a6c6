package command

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gohal/gohal/hal/op"
)

func TestTheSpecificationMatchesTheCode(t *testing.T) {
	page, err := os.ReadFile("../../../docs/protocol.md")
	if err != nil {
		t.Fatal(err)
	}
	notation := map[string]string{
		"*int": "int", "*uint64": "uint", "*bool": "bool", "*float64": "f64", "*op.Mode": "mode", "*tensor.DType": "dtype",
		"*[]int": "[int]", "*[]float64": "[f64]", "*[]op.Step": "[step]",
	}
	for _, param := range op.AllParams() {
		row := fmt.Sprintf("| %d | %v | `%s` |", param, param, notation[fmt.Sprintf("%T", new(op.Params).Field(param))])
		if !strings.Contains(string(page), row) {
			t.Errorf("no row %s", row)
		}
	}
	if !strings.Contains(string(page), fmt.Sprintf("%d RoundUp |", op.RoundUp)) || (op.RoundUp + 1).Known() {
		t.Error("the table of modes is out of date")
	}
	examples := regexp.MustCompile("`([0-9a-f]{8} [0-9a-f ]+)`").FindAllStringSubmatch(string(page), -1)
	for _, example := range examples {
		if !slices.ContainsFunc(golden, func(g goldenCommand) bool { return g.bytes == example[1] }) {
			t.Errorf("%s is not a golden command", example[1])
		}
	}
	if len(examples) == 0 {
		t.Error("no examples")
	}
}
