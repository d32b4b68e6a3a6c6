package sdk

import (
	"context"
	"errors"
	"runtime/debug"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/tensor"
)

// recoverAs, when deferred, turns a backend's panic into the error of one request.
func recoverAs(err *error) {
	if cause := recover(); cause != nil {
		*err = panicked(cause)
	}
}

func panicked(cause any) error {
	return hal.ErrInternal.Errorf("the backend panicked: %v\n%s", cause, debug.Stack())
}

// atNode gives err a code and, if n is not nil, a place. A context's error stays as it is.
func atNode(err error, n *graph.Node) error {
	switch {
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return err
	case n == nil:
		return tensor.AsError(err)
	}
	return tensor.AtNode(err, n.String())
}

// errorRecord keeps the first failure of queued work, and counts the rest.
type errorRecord struct{ first *hal.Error }

func (r *errorRecord) note(err error) {
	switch {
	case err == nil:
	case r.first == nil:
		r.first = tensor.AsError(err)
	default:
		r.first.More += 1 + tensor.AsError(err).More
	}
}

func (r *errorRecord) take() error {
	first := r.first
	if r.first = nil; first == nil {
		return nil
	}
	return first
}
