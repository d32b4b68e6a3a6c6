// Package operators_test keeps the table in docs/operators.md equal to what the backends pass.
package operators_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/gohal/gohal/plugins/cpu"
	npusim "github.com/gohal/gohal/plugins/npu-sim"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/conformance"
)

var update = flag.Bool("update", false, "rewrite the table in docs/operators.md")

const (
	page   = "../../docs/operators.md"
	marker = "<!-- The rest is generated: go test ./tests/operators -update -->\n\n"
)

func TestTheTableIsCurrent(t *testing.T) {
	var reports []*conformance.Report
	for _, plugin := range []sdk.Plugin{cpu.Plugin(), npusim.Plugin()} {
		reports = append(reports, conformance.Test(t, conformance.Config{Backend: plugin.Backend(), Quick: true, Run: "/launch$"}))
	}
	if t.Failed() {
		return
	}
	var want strings.Builder
	if err := conformance.WriteSupport(&want, reports...); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	prose, table, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), marker)
	if *update {
		if err := os.WriteFile(page, []byte(prose+marker+want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if table != want.String() {
		t.Errorf("%s is out of date; run go test ./tests/operators -update", page)
	}
}
