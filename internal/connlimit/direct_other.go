//go:build !linux

package connlimit

import "net"

// direct returns conn as it is. Only Linux has a faster way to read and write.
func direct(conn net.Conn) net.Conn { return conn }
