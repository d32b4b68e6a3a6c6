package cpu

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// allowedCores asks about the main thread, which the pool never pins.
func allowedCores() ([]core, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(os.Getpid(), &set); err != nil {
		return nil, fmt.Errorf("read the process's cores: %w", err)
	}
	var cores []core
	for id := range maxCores {
		if set.IsSet(id) {
			cores = append(cores, core{id, coreSpeed(id)})
		}
	}
	return cores, nil
}

// coreSpeed is 0 where the kernel does not tell, as in most virtual machines.
func coreSpeed(id int) int {
	for _, file := range []string{"cpufreq/cpuinfo_max_freq", "cpu_capacity"} {
		text, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/%s", id, file))
		if speed, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			return speed
		}
	}
	return 0
}

// confineProcess keeps every thread on the cores. Later threads inherit that.
func confineProcess(cores []int) error {
	var set unix.CPUSet
	for _, id := range cores {
		set.Set(id)
	}
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil {
		return err
	}
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if err := unix.SchedSetaffinity(id, &set); err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("keep the process on cores %v: %w", cores, err)
		}
	}
	return nil
}

// processorName is empty if the kernel does not tell.
func processorName() string {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return ""
	}
	defer file.Close()
	// The kernel writes a core's entry only when it is read, so stop at the first.
	first := make([]byte, 512)
	n, _ := file.Read(first)
	for line := range strings.Lines(string(first[:n])) {
		if key, name, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(name)
		}
	}
	return ""
}
