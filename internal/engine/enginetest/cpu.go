package enginetest

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

// isIdle reports whether this process and its descendants use next to no CPU
// for a moment. It needs Linux's /proc, and skips the test elsewhere.
func isIdle(t *testing.T) bool {
	if runtime.GOOS != "linux" {
		t.Skip("the CPU time of child processes is read from /proc")
	}
	self := strconv.Itoa(os.Getpid())
	before := cpuTicks(self)
	time.Sleep(400 * time.Millisecond)
	return cpuTicks(self)-before <= 2
}

// cpuTicks returns the CPU time of a process and its descendants, living or
// dead, in hundredths of a second.
func cpuTicks(pid string) (ticks int) {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if err != nil {
		return 0 // it has just ended, and its parent has its time
	}
	// After the name in brackets, fields 12 to 15 are utime, stime, cutime and cstime.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	for _, field := range fields[11:15] {
		n, _ := strconv.Atoi(field) // the kernel wrote it
		ticks += n
	}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children") // the pattern is well formed
	for _, list := range lists {
		children, _ := os.ReadFile(list) // the thread may have ended
		for child := range strings.FieldsSeq(string(children)) {
			ticks += cpuTicks(child)
		}
	}
	return ticks
}
