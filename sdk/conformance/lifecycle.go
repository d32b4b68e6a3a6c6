package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/tensor"
)

const crowd = 4 // goroutines in a case about concurrency

func concurrencyChecks() checks {
	return checks{
		"own-streams": withWork(checkOwnStreams), "one-stream": withWork(checkOneStream),
		"compile-and-release": withWork(checkConcurrentCompiles), "streams-are-independent": withWork(checkIndependence),
	}
}

// exercise launches, and runs a program from chain with an open size, on data of its own.
func (w worker) exercise(program hal.ProgramID, times int) {
	for range times {
		value := w.data(100 << w.rng.IntN(5))
		w.same("a run", w.run(hostRun(program, value))[0], value)
		w.works("beside a run")
	}
}

func checkOwnStreams(w worker) {
	w.needStreams(crowd + 1)
	program := w.compile(w.chain(4, tensor.Dynamic))
	w.parallel(crowd, func(t *trial, _ int) { w.on(t.newStream(hal.StreamConfig{})).exercise(program, 30) })
}

func checkOneStream(w worker) {
	program := w.compile(w.chain(4, tensor.Dynamic))
	w.parallel(crowd, func(t *trial, _ int) { w.on(t).exercise(program, 30) })
}

func checkConcurrentCompiles(w worker) {
	w.parallel(crowd, func(t *trial, worker int) {
		for range rounds {
			program := t.compile(w.on(t).chain(1+worker, tensor.Dynamic))
			w.on(t).exercise(program, 1)
			t.memory(true)
			t.ok("Release", t.device.Release(t.ctx, program))
		}
	})
}

// endless returns a run that only cancellation ends, and the same with an end.
func (w worker) endless() (forever, brief *hal.Run) {
	program := w.compile(w.build(func(b *graph.Builder) values {
		return loop(b, values{w.input(b, 9)}, func(b *graph.Builder, _ *graph.Value, v values) values {
			return values{always, b.Apply(*w.op, v[0])}
		})
	}))
	upTo := func(limit int64) *hal.Run { return hostRun(program, w.data(9), tensor.Scalar(limit)) }
	return upTo(math.MaxInt64), upTo(2)
}

// moment is long enough for work to start on an idle machine. No verdict depends on it.
const moment = 20 * time.Millisecond

// whileBlocked calls steps while an endless run holds the worker's stream, then cancels that run.
func (w worker) whileBlocked(steps func(worker)) {
	forever, _ := w.endless()
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	w.parallel(2, func(t *trial, worker int) {
		if worker == 0 {
			_, err := t.stream.Run(ctx, forever)
			t.refused("an endless run that was cancelled", err, context.Canceled)
			return
		}
		defer cancel()
		time.Sleep(moment)
		steps(w.on(t))
	})
}

func checkIndependence(w worker) {
	other := w.fork()
	w.whileBlocked(func(w worker) {
		w.stream = other.stream
		w.works("beside a stream that is busy for ever")
	})
}

func cancelChecks() checks {
	return checks{
		"deadline": withWork(checkDeadline), "already-cancelled": withWork(checkAlreadyCancelled),
		"queued": withWork(checkQueuedCancel), "wait": withWork(checkCancelledWait),
	}
}

func (t *trial) shortly() context.Context {
	ctx, cancel := context.WithTimeout(t.ctx, moment)
	t.cleanup(cancel)
	return ctx
}

func checkDeadline(w worker) {
	forever, brief := w.endless()
	_, err := w.stream.Run(w.shortly(), forever)
	w.refused("an endless run with a deadline", err, context.DeadlineExceeded)
	w.sync()
	w.same("the next run", w.run(brief)[0], brief.Inputs[0].Host)
}

func checkAlreadyCancelled(w worker) {
	ctx, cancel := context.WithCancel(w.ctx)
	cancel()
	value := w.data(9)
	_, err := w.stream.Run(ctx, hostRun(w.compile(w.chain(1, 9)), value))
	w.refused("Run with a cancelled context", err, context.Canceled)
	err = w.stream.Download(ctx, make([]byte, 1), w.upload(value).Buffer, 0)
	w.refused("Download with a cancelled context", err, context.Canceled)
	w.works("after cancelled calls")
}

// checkQueuedCancel gives up on a download that waits its turn, whose target must then stay as it is.
func checkQueuedCancel(w worker) {
	source, into := w.upload(w.data(64)), make([]byte, 64)
	var err error
	w.whileBlocked(func(w worker) {
		err = w.stream.Download(w.shortly(), into, source.Buffer, 0)
		clear(into)
	})
	if err != nil { // else it came before the endless run
		w.refused("a download behind an endless run", err, context.DeadlineExceeded)
	}
	w.works("after a cancelled download")
	w.sameBytes("the target of a cancelled download", into, make([]byte, 64))
}

func checkCancelledWait(w worker) {
	event := w.record()
	event.Count++ // not recorded yet
	if err := w.device.Wait(w.shortly(), event); !errors.Is(err, hal.ErrInvalidArgument) {
		w.refused("Wait for an event that never comes", err, context.DeadlineExceeded)
	}
}

func shutdownChecks() checks {
	return checks{
		"stream-finishes-its-work": withWork(checkStreamClose), "with-queued-work": withWork(checkDeviceClose),
		"during-a-run": withWork(checkCloseDuringRun),
	}
}

func (t *trial) fails(step string, err error) {
	if err == nil {
		t.failf("%s succeeded, and must fail", step)
	}
}

func checkStreamClose(w worker) {
	value, result, scratch := w.data(99), w.blank(99), w.blank(1<<16)
	operand, other := w.upload(value), w.on(w.fork())
	for range 64 {
		other.move(scratch, scratch)
	}
	other.move(result, operand)
	w.ok("Close", other.stream.Close(w.ctx))
	w.same("work queued on a stream before it closed", w.download(result), value)
	w.fails("Launch on a closed stream", other.stream.Launch(w.op, []hal.View{operand}, []hal.View{result}))
	w.fails("Sync of a closed stream", other.stream.Sync(w.ctx))
}

func checkDeviceClose(w worker) {
	own := w.on(w.reopen(nil))
	g := own.chain(1, 9)
	program := own.compile(g)
	own.busy()()
	w.ok("Close with queued work", own.device.Close(w.ctx))
	w.ok("a second Close", own.device.Close(w.ctx))
	_, err := own.device.NewStream(w.ctx, hal.StreamConfig{})
	w.fails("NewStream after Close", err)
	_, err = own.device.Compile(w.ctx, g)
	w.fails("Compile after Close", err)
	_, err = own.stream.Run(w.ctx, hostRun(program, w.data(9)))
	w.fails("Run after Close", err)
	w.fails("Alloc after Close", own.stream.Alloc(unusedID(), 8))
	w.works("on another handle")
}

func checkCloseDuringRun(w worker) {
	own := w.on(w.reopen(nil))
	forever, _ := own.endless()
	own.parallel(2, func(t *trial, worker int) {
		if worker == 0 {
			_, err := t.stream.Run(t.ctx, forever)
			t.fails("an endless run on a device that closed", err)
		} else {
			time.Sleep(moment)
			t.ok("Close during a run", t.device.Close(t.ctx))
		}
	})
}

func leakChecks() checks {
	return checks{
		"device-memory": withWork(checkMemoryLeaks), "goroutines": withWork(checkGoroutineLeaks),
		"open-files": withWork(checkDescriptorLeaks),
	}
}

// lifetime makes one of everything, fails some requests, and frees it all.
func (w worker) lifetime() {
	w.parallel(1, func(t *trial, _ int) {
		own := w.on(t.fork())
		program := own.compile(own.build(func(b *graph.Builder) values {
			return values{b.Apply(*w.op, b.Apply(*w.op, own.input(b, tensor.Dynamic))), graph.Constant(own.data(999))}
		}))
		own.exercise(program, 2)
		kept := hostRun(program, own.data(999))
		kept.Keep = []hal.BufferID{own.newID(), own.newID()}
		own.run(kept)
		_, err := own.stream.Run(own.ctx, kept)
		own.fails("a run that keeps its outputs under ids in use", err)
		own.queueFailure()
	})
}

func (w worker) handleLifetime() {
	w.parallel(1, func(t *trial, _ int) { w.on(t.reopen(nil)).lifetime() })
}

func checkMemoryLeaks(w worker) {
	w = w.on(w.reopen(nil))
	w.lifetime() // a handle may keep what it makes on first use
	before := w.memory(true)
	for range rounds {
		w.lifetime()
	}
	if after := w.memory(true); after.Live > before.Live {
		w.failf("after %d rounds that free all they make, live memory went from %d to %d bytes", rounds, before.Live, after.Live)
	}
}

// checkGoroutineLeaks finds a handle's goroutines by the profiler label that they inherit. For a
// plugin it sees the host's side.
func checkGoroutineLeaks(w worker) {
	w.handleLifetime() // a process may keep what it starts on first use
	label := fmt.Sprintf("conformance-%d", unusedID())
	pprof.Do(w.ctx, pprof.Labels("leak", label), func(context.Context) { w.handleLifetime() })
	w.eventually(func() string {
		var profile bytes.Buffer
		w.ok("the goroutine profile", pprof.Lookup("goroutine").WriteTo(&profile, 1))
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(stack, `"`+label+`"`) {
				return "a goroutine outlives its handle:\n" + stack
			}
		}
		return ""
	})
}

// eventually fails the case unless problem returns "" within half of the case's time.
func (t *trial) eventually(problem func() string) {
	deadline := time.Now().Add(t.config.Timeout / 2)
	for pause := 10 * time.Microsecond; ; pause = min(2*pause, moment) {
		text := problem()
		if text == "" {
			return
		}
		if time.Now().After(deadline) || t.ctx.Err() != nil {
			t.failf("%s", text)
		}
		time.Sleep(pause)
	}
}
