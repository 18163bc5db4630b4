package worker

import (
	"fmt"
	"os"
)

// executable is the running binary, even if an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// memoryInUse returns the resident bytes of this process, without mapped files.
func memoryInUse() (int64, error) {
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var size, resident, mapped int64
	_, err = fmt.Sscan(string(text), &size, &resident, &mapped)
	return (resident - mapped) * int64(os.Getpagesize()), err
}
