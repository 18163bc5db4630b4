//go:build !unix

package engine

import "net"

func peek(net.Conn) (quiet, known bool) { return false, false }
