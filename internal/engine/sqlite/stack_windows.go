package sqlite

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func forbidAccess(pages []byte) error {
	start := uintptr(unsafe.Pointer(&pages[0]))
	return windows.VirtualProtect(start, uintptr(len(pages)), windows.PAGE_NOACCESS, new(uint32))
}
