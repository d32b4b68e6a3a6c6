package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-plugin/runner"
)

// drainTime bounds the wait for a dead plugin's last output, which lasts for
// ever if a descendant has left the process group and still holds the pipe.
const drainTime = 50 * time.Millisecond

// process is a running plugin. It owns the pipes, the process group and the Wait.
type process struct {
	cmd    *exec.Cmd
	group  group
	output *output
	// handshake yields the first line of stdout that matches handshakePattern.
	handshake chan []string
	// done is closed once the process is reaped and its output is read.
	done chan struct{}

	mu     sync.Mutex
	reason error // why it ended; the first one given wins
	reaped bool
}

func startProcess(cmd *exec.Cmd, out *output) (*process, error) {
	p := &process{cmd: cmd, output: out, handshake: make(chan []string, 1), done: make(chan struct{})}
	stdout, err := newPipeReader(p.stdoutLines())
	if err != nil {
		return nil, err
	}
	stderr, err := newPipeReader(out.add)
	if err != nil {
		stdout.finish(time.Now())
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = stdout.w, stderr.w
	finish := func() {
		deadline := time.Now().Add(drainTime)
		stderr.finish(deadline)
		stdout.finish(deadline)
	}
	if p.group, err = startGroup(cmd); err != nil {
		finish()
		return nil, err
	}
	go func() {
		p.reap()
		finish()
		close(p.done)
	}()
	return p, nil
}

func (p *process) stdoutLines() func(string) {
	seen := false
	return func(line string) {
		if !seen {
			if match := handshakePattern.FindStringSubmatch(line); match != nil {
				seen = true
				p.handshake <- match
				return
			}
		}
		p.output.add(line)
	}
}

func (p *process) reap() {
	_ = p.cmd.Wait() // ProcessState says the same
	p.mu.Lock()
	defer p.mu.Unlock()
	p.group.close()
	p.reaped = true
	if p.reason == nil {
		p.reason = fmt.Errorf("the plugin ended (%v)", p.cmd.ProcessState)
	}
}

// blame sets the reason that will be given for the process's end, unless one is known.
func (p *process) blame(reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reason == nil {
		p.reason = reason
	}
}

// Kill ends the process and its descendants, without waiting.
func (p *process) Kill(reason error) {
	p.blame(reason)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reaped { // afterwards the id may be someone else's
		p.group.kill()
	}
}

// Cause says why the process ended, or is being ended, and what it printed last.
func (p *process) Cause() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if tail := p.output.tail(); tail != "" {
		return fmt.Errorf("%w; its last output:\n%s", p.reason, tail)
	}
	return p.reason
}

func (p *process) Done() <-chan struct{} { return p.done }
func (p *process) Stopped() bool         { return isStopped(p.cmd.Process.Pid) }

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// await reports whether the process ended before ctx did, and within a time.
func (p *process) await(ctx context.Context, limit time.Duration) bool {
	select {
	case <-p.done:
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return p.ended()
}

// pipeReader passes the lines written to w to a function.
type pipeReader struct {
	r, w *os.File
	done chan struct{}
}

func newPipeReader(line func(string)) (*pipeReader, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &pipeReader{r: r, w: w, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		lines := &lineWriter{line: line}
		_, _ = io.Copy(lines, r) // ends at EOF, or when finish gives up
		lines.flush()
	}()
	return p, nil
}

// finish reads on until every writer has gone, or until the deadline.
func (p *pipeReader) finish(deadline time.Time) {
	p.w.Close()
	select {
	case <-p.done:
	case <-time.After(time.Until(deadline)):
	}
	p.r.Close()
}

// pluginRunner shows go-plugin a process that prints one well-formed line and nothing else.
type pluginRunner struct {
	*process
	line string
}

var _ runner.Runner = pluginRunner{}

var errGaveUp = errors.New("go-plugin gave up on it")

func (pluginRunner) Start(context.Context) error     { return nil }
func (pluginRunner) Diagnose(context.Context) string { return "" }
func (r pluginRunner) Stdout() io.ReadCloser         { return io.NopCloser(strings.NewReader(r.line)) }
func (pluginRunner) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (r pluginRunner) Name() string                  { return r.cmd.Args[0] }
func (r pluginRunner) ID() string                    { return strconv.Itoa(r.cmd.Process.Pid) }

func (r pluginRunner) Wait(context.Context) error {
	<-r.done
	return nil
}

func (r pluginRunner) Kill(context.Context) error {
	r.process.Kill(errGaveUp)
	return nil
}

func (pluginRunner) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (pluginRunner) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
