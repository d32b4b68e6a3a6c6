package host

import (
	"context"
	"time"
)

// life is the span of something that can be closed or lost. Its end says why.
type life struct {
	ctx context.Context
	end context.CancelCauseFunc
}

func newLife(parent context.Context) life {
	ctx, end := context.WithCancelCause(parent)
	return life{ctx, end}
}

// ended returns why the life is over, or nil.
func (l life) ended() error {
	if l.ctx.Err() == nil {
		return nil
	}
	return context.Cause(l.ctx)
}

// orEnded prefers the cause of the end, if there was one, to an error that followed from it.
func (l life) orEnded(err error) error {
	if cause := l.ended(); cause != nil {
		return cause
	}
	return err
}

// sleep returns early, with the cause, if the life ends.
func (l life) sleep(d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-l.ctx.Done():
		}
	}
	return l.ended()
}

// cleanupContext bounds the closing of something, whoever asked for it.
func cleanupContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), closeTimeout)
}
