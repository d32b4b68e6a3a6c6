package shm

import (
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SocketPair returns the two ends of a socket for SendFile and ReceiveFile.
func SocketPair() (a, b *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	if err := unix.SetNonblock(fds[0], true); err != nil { // so that Close interrupts a send
		unix.Close(fds[0])
		unix.Close(fds[1])
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "files"), os.NewFile(uintptr(fds[1]), "files"), nil
}

// SendFile passes a descriptor under a token. It fails with EAGAIN, and never
// blocks, if the peer has left hundreds unread.
func SendFile(socket *os.File, token uint64, f *os.File) error {
	return withDescriptor(socket, func(to int) error {
		return withDescriptor(f, func(fd int) error {
			message := binary.LittleEndian.AppendUint64(nil, token)
			return unix.Sendmsg(to, message, unix.UnixRights(fd), nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
		})
	})
}

// ReceiveFile returns the next descriptor that was sent, without waiting for one.
func ReceiveFile(socket *os.File) (token uint64, f *os.File, err error) {
	message, control := make([]byte, 8), make([]byte, unix.CmsgSpace(4))
	var size int
	if err := withDescriptor(socket, func(from int) (err error) {
		_, size, _, _, err = unix.Recvmsg(from, message, control, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
		return err
	}); err != nil {
		return 0, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) != 1 {
		return 0, nil, unix.EBADMSG
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return 0, nil, unix.EBADMSG
	}
	for _, extra := range fds[1:] {
		unix.Close(extra)
	}
	return binary.LittleEndian.Uint64(message), os.NewFile(uintptr(fds[0]), "received"), nil
}

// withDescriptor keeps f from being closed while use runs.
func withDescriptor(f *os.File, use func(fd int) error) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	if err := conn.Control(func(fd uintptr) { useErr = use(int(fd)) }); err != nil {
		return err
	}
	return useErr
}

// PeerGone reports whether an error of SendFile means that the other end is closed.
func PeerGone(err error) bool { return errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) }
