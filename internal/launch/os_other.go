//go:build !linux

package launch

import (
	"os"
	"os/exec"
)

func ownExecutable() (string, error) { return os.Executable() }

// runOpenFile leaves cmd to run the path: only Linux can execute a descriptor.
func runOpenFile(_ *exec.Cmd, f *os.File) { f.Close() }

func killOnHangup(*os.File, int) {}

func isStopped(int) bool { return false }
