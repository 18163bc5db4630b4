package worker

import (
	"os"
	"syscall"
)

var executable = os.Executable

// memoryInUse returns the most bytes that this process has had resident.
func memoryInUse() (int64, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Maxrss, err
}
