//go:build unix

package engine

import (
	"errors"
	"net"
	"syscall"
)

// peek asks the kernel whether a socket is quiet. It cannot tell for a tunnel.
func peek(conn net.Conn) (quiet, known bool) {
	socket, known := conn.(syscall.Conn)
	if !known {
		return false, false
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it fails only if the socket is closed
			_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
			quiet = errors.Is(err, syscall.EAGAIN)
		})
	}
	return quiet, true
}
