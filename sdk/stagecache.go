package sdk

import (
	"encoding/binary"
	"math"
	"strconv"
	"sync"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// generationSteps is the size of one generation of a stream's cache, in steps. A stage counts
// a few more for itself, and a compiled executable many more.
const (
	generationSteps = 4096
	stageSteps      = 4
	executableSteps = generationSteps / 8
)

// stageCache keeps a stream's recent stages. When the young generation is full the old one is
// dropped, so a stage that stays in use is never bound twice.
type stageCache struct {
	mu         sync.Mutex // against the release of a program, from any goroutine
	young, old map[string]*stage
	steps      int
	dropped    []*stage // for the stream to dispose of, between commands
}

func (c *stageCache) get(key []byte) *stage {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.young[string(key)]
	if found == nil {
		if found = c.old[string(key)]; found != nil {
			delete(c.old, string(key))
			c.add(key, found)
		}
	}
	return found
}

func (c *stageCache) put(key []byte, s *stage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(key, s)
}

func (c *stageCache) add(key []byte, s *stage) {
	if c.young == nil || c.steps > generationSteps {
		for _, old := range c.old {
			c.discard(old)
		}
		c.young, c.old, c.steps = map[string]*stage{}, c.young, 0
	}
	c.young[string(key)] = s
	if c.steps += len(s.steps) + stageSteps; s.owned != nil {
		c.steps += executableSteps
	}
}

// drop removes the stages of a program, or all of them if it is nil.
func (c *stageCache) drop(p *program) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, generation := range []map[string]*stage{c.young, c.old} {
		for key, s := range generation {
			if p == nil || s.program == p {
				delete(generation, key)
				c.discard(s)
			}
		}
	}
}

// discard leaves a stage to the collector, unless it holds, or may yet record, something more.
func (c *stageCache) discard(s *stage) {
	if s.owned != nil || s.ownsProgram || s.recordable {
		c.dropped = append(c.dropped, s)
	}
}

// forget removes the stages of a program that has no user left, and frees at once all that need
// not wait for the stream's own thread.
func (c *stageCache) forget(p *program) {
	c.drop(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, s := range c.dropped {
		if s.program == p {
			if s.owned != nil {
				s.owned.release()
			}
			c.dropped[i] = &stage{recordings: s.recordings}
		}
	}
}

func (c *stageCache) takeDropped() []*stage {
	c.mu.Lock()
	defer c.mu.Unlock()
	dropped := c.dropped
	c.dropped = nil
	return dropped
}

// Keys are the bytes of whatever decides a stage.

func appendInt(key []byte, n int) []byte { return binary.AppendVarint(key, int64(n)) }

func appendInts(key []byte, list []int) []byte {
	key = appendInt(key, len(list))
	for _, n := range list {
		key = appendInt(key, n)
	}
	return key
}

func appendFloat(key []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(key, math.Float64bits(f))
}

func appendLayouts(key []byte, tensors []Tensor) []byte {
	key = appendInt(key, len(tensors))
	for i := range tensors {
		t := &tensors[i]
		key = appendInts(appendInts(append(key, byte(t.DType)), t.Shape), t.Strides)
	}
	return key
}

func appendOp(key []byte, o *op.Op) []byte {
	key = append(appendInt(key, len(o.Kind.Name)), o.Kind.Name...)
	for _, param := range o.Kind.Params {
		switch field := o.Field(param).(type) {
		case *int:
			key = appendInt(key, *field)
		case *uint64:
			key = appendInt(key, int(*field))
		case *float64:
			key = appendFloat(key, *field)
		case *[]int:
			key = appendInts(key, *field)
		case *[]float64:
			key = appendInt(key, len(*field))
			for _, f := range *field {
				key = appendFloat(key, f)
			}
		case *[]op.Step:
			key = appendChain(key, *field)
		case *op.Mode:
			key = append(key, byte(*field))
		case *tensor.DType:
			key = append(key, byte(*field))
		case *bool:
			key = strconv.AppendBool(key, *field)
		}
	}
	return key
}

func appendChain(key []byte, chain []op.Step) []byte {
	key = appendInt(key, len(chain))
	for _, step := range chain {
		if step.Kind != nil {
			key = append(appendInt(key, len(step.Kind.Name)), step.Kind.Name...)
		}
		key = appendFloat(appendFloat(appendInts(append(key, byte(step.Mode)), step.Args), step.Alpha), step.Beta)
	}
	return key
}
