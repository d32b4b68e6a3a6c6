// Package deadline bounds the wait for work that cannot be interrupted.
package deadline

import "context"

// Within returns the result of work, or leaves it to finish on its own if ctx ends.
func Within[T any](ctx context.Context, work func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
