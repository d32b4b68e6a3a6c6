// Package tensorfile reads and writes tensors as NumPy's .npy and .npz files, and reads ONNX's
// .pb ones. It knows nothing of devices.
package tensorfile

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host/onnx"
)

// Entry is a tensor in a file. That of an .npy file has no name.
type Entry struct {
	Name   string
	Tensor *hal.Tensor
}

// Read returns the tensors of a file, whose content decides the format.
func Read(path string) ([]Entry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	entries, err := Parse(data)
	if err != nil {
		return nil, within(err, "%s", path)
	}
	return entries, nil
}

// Parse is [Read] for a file in memory.
func Parse(data []byte) (_ []Entry, err error) {
	var entry Entry
	switch r := bytes.NewReader(data); {
	case len(data) == 0:
		err = invalid("the file is empty")
	case bytes.HasPrefix(data, []byte("PK")):
		return readNPZ(r, r.Size())
	case bytes.HasPrefix(data, []byte(npyMagic)):
		entry.Tensor, err = readNPY(r, r.Size())
	default:
		if entry.Name, entry.Tensor, err = onnx.ReadTensor(data); err != nil {
			err = within(err, "read as ONNX, since it is no .npy or .npz file")
		}
	}
	if err != nil {
		return nil, err
	}
	return []Entry{entry}, nil
}

// Write saves tensors as an .npz file or, if the path ends in .npy, one tensor as that. An
// existing file is replaced only when the new one is whole. A name that could lead out of a
// folder when the archive is unpacked, or holds control characters, is percent-encoded; [Read]
// restores it.
func Write(path string, entries []Entry) error {
	write := func(w io.Writer) error { return writeNPZ(w, entries) }
	switch strings.ToLower(filepath.Ext(path)) {
	case ".pb":
		return invalid("%s: ONNX tensors are read, not written: name an .npz or .npy file", path)
	case ".npy":
		if len(entries) != 1 {
			return invalid("%s can hold one tensor, not %d: name an .npz file", path, len(entries))
		}
		write = func(w io.Writer) error { return writeNPY(w, entries[0].Tensor) }
	}
	if err := replaceFile(path, write); err != nil {
		if failed, ok := errors.AsType[*os.PathError](err); ok {
			err = failed.Err // its path is the draft's
		}
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func replaceFile(path string, write func(io.Writer) error) error {
	old, _ := os.Stat(path)
	if old != nil && !old.Mode().IsRegular() {
		// A pipe or a device is written, not replaced.
		return writeFile(path, os.O_WRONLY, write)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	draft := filepath.Join(filepath.Dir(path), ".gohal-"+rand.Text())
	defer os.Remove(draft)
	err := writeFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, write)
	if err == nil && old != nil {
		err = os.Chmod(draft, old.Mode().Perm())
	}
	if err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func writeFile(path string, flags int, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, flags, 0o666)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return cmp.Or(write(buffered), buffered.Flush(), file.Close())
}

func invalid(format string, args ...any) error { return hal.ErrInvalidArgument.Errorf(format, args...) }

// within says where in a file err happened.
func within(err error, format string, args ...any) error {
	located := tensor.AsError(err)
	located.Message = fmt.Sprintf(format, args...) + ": " + located.Message
	return located
}
