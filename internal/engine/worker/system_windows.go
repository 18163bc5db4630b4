package worker

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	executable    = os.Executable
	getMemoryInfo = windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")
)

// memoryInUse returns the bytes in this process's working set.
func memoryInUse() (int64, error) {
	var counters struct { // PROCESS_MEMORY_COUNTERS
		_             [2]uint32
		_, workingSet uintptr
		_             [6]uintptr
	}
	process := uintptr(windows.CurrentProcess())
	ok, _, err := getMemoryInfo.Call(process, uintptr(unsafe.Pointer(&counters)), unsafe.Sizeof(counters))
	if ok == 0 {
		return 0, err
	}
	return int64(counters.workingSet), nil
}
