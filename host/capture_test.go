package host_test

import (
	"errors"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/host"
)

type tensors = []*host.Tensor

func TestReplayTakesNewBindingsAndUpdatesInPlace(t *testing.T) {
	everyDevice(t, func(t *testing.T, dev *host.Device, s *host.Stream) {
		x, total := s.Upload(floats(1, 2)), s.Zeros(hal.Float32, 2)
		program := must(s.Capture(t.Context(), tensors{x}, func() tensors {
			before := s.Copy(total)
			s.AddUpdate(total, s.Mul(x, s.Upload(floats(10))), 1, 1, 0)
			s.Into(x).Neg(x)
			return tensors{before, s.ReduceSum(total)}
		}))(t)
		wantOn(t, s, total, 0, 0) // nothing ran
		wantOn(t, s, s.Replay(program, x)[1], 30)
		wantOn(t, s, x, -1, -2)

		other, y := newStream(t, dev), s.Upload(floats(3, 4))
		slowly(other, other.Upload(floats(20)))
		out := other.Replay(program, y)
		check(t, errors.Join(program.Close(), program.Close())) // with the replay still queued
		wantOn(t, s, out[0], 10, 20)
		wantOn(t, s, total, 40, 60)
		wantOn(t, s, y, -3, -4)
		s.Replay(program, x)
		wantError(t, s.Sync(t.Context()), hal.ErrInvalidArgument, "program is closed")
	})
}

func TestACaptureDoesWhatTheCallsWould(t *testing.T) {
	everyDevice(t, func(t *testing.T, _ *host.Device, s *host.Stream) {
		work := func(m *host.Tensor) tensors {
			turned := s.Transpose(s.Reshape(m, 1, 2, 3), 1, 2, 0)
			s.AddUpdate(turned, s.Reshape(s.Upload(floats(10, 20, 30)), 3, 1), 1, 1, 0)
			s.Fill(s.Slice(m, 1, 2, -9, -2), 7)
			s.Into(s.Strided(m, 1, []int{2}, []int{3})).Neg(s.Upload(floats(1, 2)))
			bits := s.BitCast(m, hal.Int32)
			s.Into(bits).Xor(bits, s.Upload(hal.Scalar[int32](1<<22)))
			scratch := s.Empty(hal.Float32, 2, 3, 1)
			s.Into(scratch).Copy(turned)
			return tensors{s.ReduceSum(scratch, 0)}
		}
		direct, captured := s.Upload(counting(2, 3)), s.Upload(counting(2, 3))
		want := work(direct)[0]
		inner := must(s.Capture(t.Context(), tensors{captured}, func() tensors { return work(captured) }))(t)
		outer := must(s.Capture(t.Context(), nil, func() tensors { return s.Replay(inner, captured) }))(t)
		got := s.Replay(outer)[0]
		wantOn(t, s, got, must(s.Download(t.Context(), want))(t).Floats()...)
		wantOn(t, s, captured, must(s.Download(t.Context(), direct))(t).Floats()...)
	})
}

func TestWhatCannotBeCapturedIsRefused(t *testing.T) {
	_, s := streamOn(t, inProcess.open(t, host.Config{}), "cpu")
	ctx, v := t.Context(), s.Upload(counting(4))
	half := s.Narrow(v, 0, 0, 2)
	var escaped *host.Tensor
	for mention, work := range map[string]func(){
		"waited for":   func() { _ = s.Sync(ctx) },
		"random":       func() { s.RandomUniform(2) },
		"be captured":  func() { s.Record() },
		"overlaps":     func() { escaped = s.Neg(half); s.Fill(v, 1) },
		"cannot multi": func() { s.MatMul(v, v) },
	} {
		_, err := s.Capture(ctx, tensors{half}, func() tensors { work(); return nil })
		wantError(t, err, hal.ErrInvalidArgument, mention)
		wantOn(t, s, v, 0, 1, 2, 3)
	}
	wantError(t, errorOf(s.Download(ctx, escaped)), hal.ErrInvalidArgument, "capture")

	a, b := s.Zeros(hal.Float32, 2), s.Zeros(hal.Float32, 2)
	program := must(s.Capture(ctx, tensors{a, b}, func() tensors { s.AddUpdate(a, b, 1, 1, 0); return nil }))(t)
	for mention, bindings := range map[string]tensors{"overlaps": {a, a}, "takes 2": {a}, "float32[4]": {a, v}} {
		s.Replay(program, bindings...)
		wantError(t, s.Sync(ctx), hal.ErrInvalidArgument, mention)
	}
}

func TestAGraphBuiltInGoReplaysOnAnyShape(t *testing.T) {
	everyDevice(t, func(t *testing.T, dev *host.Device, s *host.Stream) {
		program := must(dev.Compile(t.Context(), doubling(t, -1)))(t)
		wantOn(t, s, s.Replay(program, s.Upload(floats(1)))[0], 2)
		v := s.Upload(floats(1, 2, 3))
		s.Into(v).Replay(program, v)
		wantOn(t, s, v, 2, 4, 6)
	})
}
