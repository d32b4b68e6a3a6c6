package launch

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/wire"
)

func init() {
	modes["sleeps"] = func() { time.Sleep(time.Hour) }
	modes["spawns"] = func() { spawn(false) }
	modes["spawns a daemon"] = func() { spawn(true) }
	modes["spawns and hangs"] = func() { spawn(false); time.Sleep(time.Hour) }
	// A host that prints its plugin's output, and says when that has started.
	modes["host"] = func() {
		config := inMode(os.Getenv("PLUGINS_MODE"))
		config.Logger = slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelDebug}))
		p, err := Start(context.Background(), config)
		fmt.Println("started", err)
		time.Sleep(time.Hour)
		p.Kill(nil)
	}
}

// spawn starts a child that holds the plugin's stderr, and prints both ids.
func spawn(ownSession bool) {
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = []string{modeVariable + "=sleeps"}, os.Stderr, &syscall.SysProcAttr{Setsid: ownSession}
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	fmt.Fprintf(os.Stderr, "pids %d %d .\n", os.Getpid(), cmd.Process.Pid)
}

func pidsIn(t *testing.T, text string) (plugin, child int) {
	t.Helper()
	_, text, _ = strings.Cut(text, "pids")
	_, err := fmt.Sscan(text, &plugin, &child)
	check(t, err)
	return plugin, child
}

func gone(pid int) func() bool {
	return func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || strings.Contains(string(stat), ") Z")
	}
}

func TestDescendantsEndWithThePlugin(t *testing.T) {
	p := start(t, inMode("spawns"))
	check(t, syscall.Kill(p.PID(), syscall.SIGTERM))
	<-p.Done()
	wantError(t, p.Err(), hal.ErrDeviceLost, "terminated")
	_, child := pidsIn(t, p.Err().Error())
	eventually(t, "the child ends", gone(child))
}

func TestDeathIsNoticedWhileADaemonHoldsStderr(t *testing.T) {
	p := start(t, inMode("spawns a daemon"))
	check(t, syscall.Kill(p.PID(), syscall.SIGKILL))
	<-p.Done()
	_, daemon := pidsIn(t, p.Err().Error())
	check(t, syscall.Kill(daemon, syscall.SIGKILL))
}

func TestCloseIsBoundedOnAStoppedPlugin(t *testing.T) {
	p := start(t, inMode(""))
	check(t, syscall.Kill(p.PID(), syscall.SIGSTOP))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	check(t, p.Close(ctx))
	if err := syscall.Kill(p.PID(), 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the process is still there: %v", err)
	}
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	for _, state := range []string{"serving", "stopped", "starting"} {
		dir, mode := shortTempDir(t), "spawns"
		if state == "starting" {
			mode = "spawns and hangs"
		}
		host := exec.Command("/proc/self/exe")
		host.Env = append(os.Environ(), modeVariable+"=host", "PLUGINS_MODE="+mode)
		stdout, err := host.StdoutPipe()
		check(t, errors.Join(err, host.Start()))
		var printed string
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			printed += lines.Text() + "\n"
			if strings.Contains(printed, "pids") && (state == "starting" || strings.Contains(printed, "started")) {
				break
			}
		}
		plugin, child := pidsIn(t, printed)
		if state == "stopped" {
			check(t, syscall.Kill(plugin, syscall.SIGSTOP))
		}
		check(t, host.Process.Kill())
		_ = host.Wait()
		eventually(t, state+": the plugin ends", gone(plugin))
		eventually(t, state+": its child ends", gone(child))
		if state != "starting" { // that folder is left to the sweep
			wantEmpty(t, dir)
		}
	}
}

func TestThePluginHasItsOwnGroupAndPassesOnNoDescriptor(t *testing.T) {
	p := start(t, inMode(""))
	if group, err := syscall.Getpgid(p.PID()); err != nil || group != p.PID() {
		t.Errorf("its group is %d, %v", group, err)
	}
	for _, fd := range []int{3, 4} { // the socket for files, and the lifeline
		var position, flags int
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", p.PID(), fd))
		if _, err := fmt.Sscanf(string(text), "pos: %d\nflags: %o", &position, &flags); err != nil || flags&syscall.O_CLOEXEC == 0 {
			t.Errorf("descriptor %d would be inherited: %v", fd, err)
		}
	}
}

func TestStartsAndClosesLeaveNoDescriptor(t *testing.T) {
	count := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	before := count()
	for _, mode := range []string{"", "dies", "certificate", "no listener", "major 2"} {
		if p, err := Start(t.Context(), inMode(mode)); err == nil {
			check(t, p.Close(t.Context()))
		}
	}
	eventually(t, "the descriptors are closed", func() bool { return count() <= before })
}

func TestThePinnedFileRunsEvenIfItsPathIsReplaced(t *testing.T) {
	path, script := filepath.Join(t.TempDir(), FilePrefix+"test"), []byte("#!/bin/sh\necho pinned\n")
	check(t, os.WriteFile(path, script, 0o755))
	cmd, err := command(Config{Path: path, SHA256: fmt.Sprintf("%x", sha256.Sum256(script))}, nil)
	check(t, errors.Join(err, os.Remove(path), os.WriteFile(path, []byte("#!/bin/sh\necho replaced\n"), 0o755)))
	defer cmd.ExtraFiles[0].Close()
	if out, err := cmd.Output(); err != nil || string(out) != "pinned\n" {
		t.Errorf("ran %q, %v", out, err)
	}
}

func TestRunByHandThePluginExplainsItself(t *testing.T) {
	cmd := exec.Command("/proc/self/exe")
	cmd.Env = []string{wire.CookieVariable + "=wrong"}
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "gohal devices") {
		t.Errorf("printed %q, %v", out, err)
	}
}
