package command

import (
	"encoding/binary"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// Each function here overwrites b with one command, and returns it as append does.

func begin(b []byte, h Header) []byte {
	b = append(b[:0], 0, 0, 0, 0, byte(h.Kind), 0)
	if h.Slot.Size > 0 {
		b[headerSize-1] |= flagSlot
		b = AppendBlock(b, h.Slot)
	}
	if h.Data.Size > 0 {
		b[headerSize-1] |= flagData
		if h.Stable {
			b[headerSize-1] |= flagStable
		}
		b = AppendBlock(b, h.Data)
	}
	return b
}

func end(b []byte) []byte {
	binary.LittleEndian.PutUint32(b, uint32(len(b)))
	return b
}

// Encode writes a command whose body is a row of unsigned numbers:
//
//	Alloc     buffer, size
//	Free      buffer
//	After     stream, count
//	Stamp     buffer
//	Record
//	Sync
//	Download  buffer, offset, size, in place
//	Map       buffer
//	Drop      the slot's offset
func Encode(b []byte, h Header, numbers ...uint64) []byte {
	b = begin(b, h)
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return end(b)
}

// EncodeUpload writes an Upload of src, which it includes unless h has Data.
func EncodeUpload(b []byte, h Header, dst hal.BufferID, offset int, src []byte) []byte {
	h.Kind = Upload
	if b = Encode(b, h, uint64(dst), uint64(offset), uint64(len(src))); h.Data.Size == 0 {
		b = append(b, src...)
	}
	return end(b)
}

// EncodeLaunch writes a Launch, or reports why it is malformed.
func EncodeLaunch(b []byte, o *op.Op, in, out []hal.View) ([]byte, error) {
	b, err := AppendOp(begin(b, Header{Kind: Launch}), o)
	if err != nil {
		return b, err
	}
	return endWithViews(b, in, out)
}

// EncodeReplay writes a Replay, or reports why it is malformed.
func EncodeReplay(b []byte, program hal.ProgramID, in, out []hal.View) ([]byte, error) {
	return endWithViews(binary.AppendUvarint(begin(b, Header{Kind: Replay}), uint64(program)), in, out)
}

func endWithViews(b []byte, in, out []hal.View) (_ []byte, err error) {
	for _, views := range [...][]hal.View{in, out} {
		b = appendUint(b, len(views))
		for i := range views {
			if b, err = appendView(b, &views[i]); err != nil {
				return b, err
			}
		}
	}
	return end(b), nil
}

// EncodeRun writes a Run, or reports why it is malformed. The types of host inputs are static.
func EncodeRun(b []byte, h Header, program hal.ProgramID, inputs []Input, keep []hal.BufferID) (_ []byte, err error) {
	h.Kind = Run
	b = Encode(b, h, uint64(program), uint64(len(inputs)))
	for i := range inputs {
		if in := &inputs[i]; in.OnHost {
			b = appendUint(appendType(append(b, 1), in.Type), in.Offset)
		} else if b, err = appendView(append(b, 0), &in.View); err != nil {
			return b, err
		}
	}
	b = appendUint(b, len(keep))
	for _, id := range keep {
		b = binary.AppendUvarint(b, uint64(id))
	}
	return end(b), nil
}

// AppendResults appends the body of a Run's reply.
func AppendResults(b []byte, results []Result) []byte {
	b = appendUint(b, len(results))
	for _, r := range results {
		b = AppendBlock(appendType(b, r.Type), r.Block)
	}
	return b
}

// AppendBlock appends a block, which is also the body of the reply to a Download or a Map.
func AppendBlock(b []byte, block Block) []byte {
	return appendUint(appendUint(b, block.Offset), block.Size)
}

func appendView(b []byte, v *hal.View) ([]byte, error) {
	if !tensor.All.Has(v.DType) || len(v.Shape) > tensor.MaxRank || len(v.Strides) != len(v.Shape) {
		return b, v.Check(0)
	}
	b = appendInt(append(binary.AppendUvarint(b, uint64(v.Buffer)), byte(v.DType), byte(len(v.Shape))), v.Offset)
	for axis, size := range v.Shape {
		b = appendInt(appendInt(b, size), v.Strides[axis])
	}
	return b, nil
}

func appendType(b []byte, t hal.Type) []byte { return appendInts(append(b, byte(t.DType)), t.Shape) }

func appendInts(b []byte, values []int) []byte {
	b = appendUint(b, len(values))
	for _, v := range values {
		b = appendInt(b, v)
	}
	return b
}

func appendUint(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }
func appendInt(b []byte, n int) []byte  { return binary.AppendUvarint(b, uint64(n<<1)^uint64(n>>63)) }
