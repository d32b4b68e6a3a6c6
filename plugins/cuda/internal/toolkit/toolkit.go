//go:build linux && amd64

// Package toolkit finds and loads NVIDIA's libraries, wherever a toolkit, conda or pip put them.
package toolkit

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/ebitengine/purego"
)

// Library is one of NVIDIA's.
type Library struct {
	Name      string // as in "nvrtc"
	Companion string // a library beside it that it loads by name, as in "libnvrtc-builtins.so"
}

// Open loads the newest version that a driver for this major version of CUDA can run. It looks
// in folders, a list as in PATH, or if that is empty in all the usual places.
func (l Library) Open(folders string, driverMajor int) (uintptr, error) {
	places := filepath.SplitList(folders)
	if len(places) == 0 {
		places = usualFolders()
	}
	var names, faults []string
	for major := driverMajor; major >= 12; major-- {
		name := fmt.Sprintf("lib%s.so.%d", l.Name, major)
		names = append(names, name)
		for _, folder := range places {
			handle, err := l.load(folder, name)
			if err == nil {
				return handle, nil
			}
			if folder != "" && !os.IsNotExist(err) {
				faults = append(faults, "; "+err.Error())
			}
		}
	}
	return 0, fmt.Errorf("found no usable %s%s", strings.Join(names, " or "), strings.Join(faults, ""))
}

// load leaves the search to the system's loader if folder is "".
func (l Library) load(folder, name string) (uintptr, error) {
	const flags = purego.RTLD_NOW | purego.RTLD_LOCAL
	if folder == "" {
		return purego.Dlopen(name, flags)
	}
	path, err := filepath.Abs(filepath.Join(folder, name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		return 0, err
	}
	// The loader would not look here for them, but it does find what is already loaded.
	companions, _ := filepath.Glob(filepath.Join(filepath.Dir(path), l.Companion+filepath.Ext(name)+"*"))
	for _, companion := range companions {
		if _, err := purego.Dlopen(companion, flags); err != nil {
			return 0, err
		}
	}
	return purego.Dlopen(path, flags)
}

func usualFolders() []string {
	const wheels = "lib/python3*/*-packages/nvidia/*/lib"
	folders := []string{""}
	under := func(root string, patterns ...string) {
		for i := 0; i < len(patterns) && filepath.IsAbs(root); i++ {
			found, _ := filepath.Glob(filepath.Join(root, patterns[i]))
			folders = append(folders, found...)
		}
	}
	for _, variable := range []string{"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"} {
		under(os.Getenv(variable), "lib64", "lib")
	}
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) { // which has any active Python environment
		under(filepath.Dir(filepath.Clean(bin)), wheels)
	}
	under("/usr/local", "cuda/lib64", "cuda-*/lib64")
	under("/opt/cuda", "lib64")
	under(os.Getenv("HOME"), ".local/"+wheels)
	return folders
}

// Bind fills each field of a struct from the library's symbol that its "symbol" tag names. A
// field is a function, or a uintptr for the address.
func Bind(library uintptr, api any) error {
	for field, value := range reflect.ValueOf(api).Elem().Fields() {
		symbol, err := purego.Dlsym(library, field.Tag.Get("symbol"))
		if err != nil {
			return err
		}
		if value.Kind() == reflect.Uintptr {
			value.SetUint(uint64(symbol))
		} else {
			purego.RegisterFunc(value.Addr().Interface(), symbol)
		}
	}
	return nil
}
