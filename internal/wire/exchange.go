package wire

import (
	"bytes"
	"slices"

	"github.com/gohal/gohal/internal/wire/pb"
)

// signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// attach appends data in parts that each fit a message.
func attach(to []*pb.Attachment, position uint64, data []byte) []*pb.Attachment {
	for part := range slices.Chunk(data, partSize) {
		to = append(to, &pb.Attachment{Position: position, Data: part})
	}
	return to
}

// sendAhead sends attachments in messages of their own, until what is left fits in one more.
func sendAhead(all []*pb.Attachment, send func([]*pb.Attachment) error) (rest []*pb.Attachment, err error) {
	start, size := 0, 0
	for i, a := range all {
		if size += len(a.GetData()); size > partSize {
			if err := send(all[start:i]); err != nil {
				return nil, err
			}
			start, size = i, len(a.GetData())
		}
	}
	return all[start:], nil
}

func joinParts(parts [][]byte) []byte {
	if len(parts) == 1 {
		return parts[0]
	}
	return bytes.Join(parts, nil)
}
