//go:build unix

package launch

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/gohal/gohal/internal/wire"
)

// group is a plugin's process group. Having its own keeps the terminal's
// signals from it, and lets one kill reach its descendants.
type group struct {
	id int
	// lifeline is a pipe that nobody writes to. The kernel closes it however the host ends.
	lifeline *os.File
}

func startGroup(cmd *exec.Cmd) (group, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return group{}, err
	}
	defer r.Close()
	cmd.Env = append(cmd.Env, fmt.Sprintf("%s=%d", wire.LifelineVariable, inherit(cmd, r)))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		w.Close()
		return group{}, err
	}
	killOnHangup(r, cmd.Process.Pid)
	return group{id: cmd.Process.Pid, lifeline: w}, nil
}

func (g group) kill() { _ = syscall.Kill(-g.id, syscall.SIGKILL) } // fails only if none is left

func (g group) close() {
	g.kill()
	g.lifeline.Close()
}
