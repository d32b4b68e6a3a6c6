package sdk

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
)

// copier makes deep copies of a command's arguments, in memory that it can use again.
type copier struct {
	ints   []int
	floats []float64
	steps  []op.Step
	views  []hal.View
	held   op.Op
}

func (c *copier) reset() {
	c.ints, c.floats, c.steps, c.views = c.ints[:0], c.floats[:0], c.steps[:0], c.views[:0]
}

// keep appends list to store, and returns that copy.
func keep[T any](store *[]T, list []T) []T {
	*store = append(*store, list...)
	return (*store)[len(*store)-len(list) : len(*store) : len(*store)]
}

func (c *copier) op(o *op.Op) op.Op {
	c.held = *o
	for _, param := range o.Kind.Params {
		switch field := c.held.Field(param).(type) {
		case *[]int:
			*field = keep(&c.ints, *field)
		case *[]float64:
			*field = keep(&c.floats, *field)
		case *[]op.Step:
			*field = keep(&c.steps, *field)
			for i := range *field {
				(*field)[i].Args = keep(&c.ints, (*field)[i].Args)
			}
		}
	}
	return c.held
}

func (c *copier) viewList(views []hal.View) []hal.View {
	views = keep(&c.views, views)
	for i := range views {
		views[i].Shape, views[i].Strides = keep(&c.ints, views[i].Shape), keep(&c.ints, views[i].Strides)
	}
	return views
}
