//go:build !windows

package sqlite

import "syscall"

func forbidAccess(pages []byte) error { return syscall.Mprotect(pages, syscall.PROT_NONE) }
