package placement_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host"
)

func TestAModelOutlivesEachInjectedLoss(t *testing.T) {
	b := graph.NewBuilder()
	b.Output("y", b.Do(op.Neg, b.Input("x", tensor.TypeOf(hal.Float32))))
	g, err := b.Graph()
	check(t, err)
	for _, c := range []struct {
		fault, cause string
		lives        int
		hangTimeout  time.Duration
	}{
		{"poison", "poisoned", 5, 0}, {"crash", "crashing", 2, 0}, {"hang", "progress", 1, 2 * time.Second},
	} {
		t.Run(c.fault, func(t *testing.T) {
			t.Parallel()
			rt := open(t, host.Config{HangTimeout: c.hangTimeout}, hal.Options{"fault": c.fault, "fault-after": "1"})
			model, err := rt.Load(t.Context(), g, host.On("npu-sim"))
			check(t, err)
			inputs := host.Inputs{"x": hal.Scalar[float32](3)}
			for life := range c.lives + 1 {
				if out, err := model.Run(t.Context(), inputs); err != nil || out["y"].Float(0) != -3 {
					t.Fatalf("the first run of life %d: %v, %v", life, out, err)
				}
				if life == c.lives {
					return
				}
				_, err := model.Run(t.Context(), inputs)
				if !errors.Is(err, hal.ErrDeviceLost) || !strings.Contains(err.Error(), c.cause) {
					t.Fatalf("the second run of life %d: %v", life, err)
				}
			}
		})
	}
}
