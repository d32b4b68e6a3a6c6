// Package command is the encoding of what a stream carries: commands, the operators in them and
// the bodies of their replies. Both carriers use it, and it knows of neither. docs/protocol.md
// specifies the bytes. Encoding allocates nothing once its buffer has grown.
package command

import (
	"encoding/binary"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// Kind says what a command does.
type Kind uint8

// The kinds of commands. The numbers are part of the protocol: add at the end.
const (
	Alloc Kind = iota + 1
	Free
	Upload
	Launch
	Replay
	After
	Stamp
	Record
	Sync
	Download
	Map
	Run
	Drop // gives back the blocks of a slot's last reply
)

// Blocking reports whether commands of the kind have a status slot and a reply.
func (k Kind) Blocking() bool { return k >= Sync && k <= Run }

const (
	headerSize = 6 // size, kind, flags

	flagSlot   = 1
	flagData   = 2
	flagStable = 4
)

// Block is a range of a device's shared file, or of a command's attachment.
type Block struct{ Offset, Size int }

// Header is what every command starts with.
type Header struct {
	Kind   Kind
	Slot   Block // where the reply goes; empty if nobody waits
	Data   Block // the host's bytes that go with it; may be empty
	Stable bool  // Data is a region in the sense of [hal.HostMemory]
}

// Command is a decoded command. Which fields it uses depends on its kind.
type Command struct {
	Header
	Buffer       hal.BufferID
	Offset, Size int
	Bytes        []byte // of an Upload with no Data
	InPlace      bool   // of a Download: the reply may point into the buffer itself
	Op           op.Op
	In, Out      []hal.View
	Program      hal.ProgramID
	Event        hal.Event
	Inputs       []Input
	Keep         []hal.BufferID
}

// Input is an argument of a Run: a view, or a row-major tensor at an offset in the command's Data.
type Input struct {
	OnHost bool
	Type   hal.Type
	Offset int
	View   hal.View
}

// Status says how a blocking command ended.
type Status uint32

// The ends of a blocking command.
const (
	OK        Status = iota
	Failed           // the body is a protobuf Error
	Cancelled        // there is no body
	Recorded         // as Failed, but the error is the stream's record, now cleared
)

// Result is an output of a Run. Its block is empty if it stayed on the device.
type Result struct {
	Type  hal.Type
	Block Block
}

// MaxResultSize bounds the bytes that one Result takes in a reply.
const MaxResultSize = 2 + (tensor.MaxRank+2)*binary.MaxVarintLen64
