//go:build !linux

package window

import "errors"

// Open fails: only Linux can map pages a second time without their file.
func Open([]byte) (*Window, error) { return nil, errors.ErrUnsupported }

// OpenPrivate fails as Open does.
func OpenPrivate([]byte, int) (*Window, int, error) { return nil, 0, errors.ErrUnsupported }

// Detach has nothing to do.
func (w *Window) Detach() {}

// Close has nothing to do.
func (w *Window) Close() {}
