//go:build linux

package worker

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"readgate/internal/engine/enginetest"
)

func TestChildThatDiedWhileIdleIsReplaced(t *testing.T) {
	db := openFake(t)
	first := answer(t, db, "pid")
	pid, _ := strconv.Atoi(first)
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	enginetest.Eventually(t, "all its threads ended", func() bool {
		status, _ := os.ReadFile("/proc/" + first + "/status")
		return strings.Contains(string(status), "zombie") && strings.Contains(string(status), "Threads:\t1\n")
	})
	if second := answer(t, db, "pid"); second == first {
		t.Error("the dead child answered")
	}
}
