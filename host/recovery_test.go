package host_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/host"
)

func kill(t testing.TB, dev *host.Device) {
	t.Helper()
	pid := dev.Status().PID
	if pid <= 0 {
		t.Fatalf("%s has no process", dev.ID())
	}
	check(t, must(os.FindProcess(pid))(t).Kill())
}

func TestAModelComesBackAndNothingIsRetried(t *testing.T) {
	for name, c := range map[string]struct {
		trick      float32
		transports []transport
		mention    string
	}{
		"crash":  {trickCrash, []transport{ring, grpc}, "last words"},
		"poison": {trickPoison, []transport{inProcess, ring, grpc}, "poisoned"},
	} {
		t.Run(name, func(t *testing.T) {
			over(t, c.transports, host.Config{}, func(t *testing.T, rt *host.Runtime) {
				model, dev := trickModel(t, rt), must(rt.Device(t.Context(), "lab"))(t)
				for restarts := 1; restarts <= 3; restarts++ {
					before := dev.Status()
					wantError(t, errorOf(model.Run(t.Context(), x(c.trick, 0))), hal.ErrDeviceLost, "lab:0", c.mention)
					wantValues(t, must(model.Run(t.Context(), x(0, 5)))(t)["y"], 10, 15)
					after := dev.Status()
					if !after.Ready || after.Restarts != restarts || after.PID == before.PID && after.PID != 0 {
						t.Fatalf("from %+v to %+v", before, after)
					}
					wantError(t, after.LastLoss, hal.ErrDeviceLost, c.mention)
				}
			})
		})
	}
}

func TestCallersGetRightAnswersOrTypedErrorsThroughKills(t *testing.T) {
	over(t, []transport{ring, grpc}, host.Config{}, func(t *testing.T, rt *host.Runtime) {
		g := layers(t, 1, op.Abs, op.Sqrt, op.Neg) // in three stages, two of them on the victim
		model := must(rt.Load(t.Context(), g, host.On("cpu,lab"), host.Deny("cpu", "Sqrt")))(t)
		victim := must(rt.Device(t.Context(), "cpu"))(t)
		running, stop := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		defer callers.Wait()
		defer stop()
		var answers atomic.Int64
		for caller := range 16 {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(uint64(caller), 0))
				for running.Err() == nil {
					n := random.IntN(1000)
					ctx, cancel := context.WithTimeout(t.Context(), time.Microsecond<<random.IntN(20))
					out, err := model.Run(ctx, host.Inputs{"x": hal.TensorOf([]float32{float32(n * n)}, 1, 1)})
					if cancel(); err == nil && out["y"].Float(0) == float64(-n) {
						answers.Add(1)
					} else if !errors.Is(err, hal.ErrDeviceLost) && !errors.Is(err, context.DeadlineExceeded) {
						t.Errorf("for %d got %v, %v", -n, out, err)
					}
				}
			})
		}
		for kills := range 5 {
			eventually(t, "it was back", func() bool { s := victim.Status(); return s.Ready && s.Restarts == kills })
			before := answers.Load()
			eventually(t, "it answered", func() bool { return answers.Load() > before+20 })
			kill(t, victim)
		}
		if restarts := must(rt.Device(t.Context(), "lab"))(t).Status().Restarts; restarts != 0 {
			t.Errorf("the other plugin restarted %d times", restarts)
		}
	})
}

func TestAHangIsEnded(t *testing.T) {
	rt := ring.open(t, host.Config{HangTimeout: 500 * time.Millisecond})
	model := trickModel(t, rt)
	wantError(t, errorOf(model.Run(t.Context(), x(trickHang, 0))), hal.ErrDeviceLost, "no progress")
	eventually(t, "the model came back unasked", func() bool { return model.Status().Ready })
}

func TestRawHandlesStayLostAndTheSeedGoesOn(t *testing.T) {
	over(t, []transport{ring, grpc}, host.Config{}, func(t *testing.T, rt *host.Runtime) {
		ctx, model := t.Context(), trickModel(t, rt)
		dev, s := streamOn(t, rt, "lab")
		rt.SetSeed(7)
		want := must(s.Download(ctx, s.RandomUniform(8)))(t).Floats()
		rt.SetSeed(7)
		old, event := s.RandomUniform(4), s.Record()
		shared := must(s.NewHostBuffer(ctx, hal.Float32, 1))(t)
		shared.Host().SetFloat(0, 3)

		kill(t, dev)
		eventually(t, "the model came back unasked", func() bool { return dev.Status().Restarts == 1 && model.Status().Ready })
		fresh := newStream(t, dev)
		wantOn(t, fresh, fresh.RandomUniform(4), want[4:]...)
		wantValues(t, shared.Host(), 3)
		for _, err := range []error{
			s.Sync(ctx), s.Sync(ctx), s.Zeros(hal.Float32).Err(), old.Err(), event.Wait(ctx),
			errorOf(fresh.Download(ctx, fresh.Neg(old))), errorOf(model.Run(ctx, host.Inputs{"x": old})),
		} {
			wantError(t, err, hal.ErrDeviceLost)
		}
		check(t, errors.Join(old.Close(), event.Close(), shared.Close(), s.Close()))
		wantOn(t, fresh, fresh.Full(hal.Float32, 2), 2)
	})
}

func TestAPluginThatCannotStartAgainIsTriedWithBackOff(t *testing.T) {
	dir := t.TempDir()
	log, broken := filepath.Join(dir, "starts"), filepath.Join(dir, "broken")
	install(t, dir, "lab", "echo >>"+log+"; test -e "+broken+" && { echo no driver >&2; exit 1; }\n"+serveLab(t, "1.0.0"))
	rt := open(t, host.Config{PluginDirs: []string{dir}})
	model, dev := trickModel(t, rt), must(rt.Device(t.Context(), "lab"))(t)
	check(t, os.WriteFile(broken, nil, 0o644))
	begun := time.Now()
	kill(t, dev)
	eventually(t, "it was tried six times", func() bool { return strings.Count(string(must(os.ReadFile(log))(t)), "\n") >= 7 })
	if took := time.Since(begun); took < (10+20+40+80+160)*time.Millisecond {
		t.Errorf("six attempts took only %v", took)
	}
	wantError(t, errorOf(model.Run(t.Context(), x(0, 0))), hal.ErrDeviceLost, "no driver")
	if model.Status().Ready || dev.Status().Ready {
		t.Error("it is ready")
	}
	check(t, os.Remove(broken))
	wantValues(t, must(model.Run(t.Context(), x(0, 1)))(t)["y"], 10, 11)
}
