package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"readgate/internal/engine/enginetest"
)

// TestMain puts this binary on the PATH as readgate.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"readgate": main})
}

func runScripts(t *testing.T, folder string, variables ...string) {
	testscript.Run(t, testscript.Params{
		Dir: folder, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Setenv("nl", "\n")
			env.Vars = append(append(env.Vars, "HOME="+home, "USERPROFILE="+home, "AppData="+home), variables...)
			return os.MkdirAll(home, 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARGS… runs readgate, and checks its exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				exit, failed := errors.AsType[*exec.ExitError](ts.Exec("readgate", args[1:]...))
				if !failed || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("got %v, want exit code %s", exit, args[0])
				}
			},
			// private FILE checks that only its owner can read a file.
			"private": func(ts *testscript.TestScript, _ bool, args []string) {
				if info, err := os.Stat(ts.MkAbs(args[0])); err != nil || os.PathSeparator == '/' && info.Mode().Perm() != 0o600 {
					ts.Fatalf("got %v, %v", info, err)
				}
			},
			// write FILE TEXT writes a file, with $NAME expanded and \n, \r and \uFEFF as in Go.
			"write": func(ts *testscript.TestScript, _ bool, args []string) {
				text := strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\uFEFF`, "\uFEFF").Replace(args[1])
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
			},
		},
	})
}

func TestCommands(t *testing.T) { runScripts(t, "testdata") }

func TestCommandsOnServers(t *testing.T) {
	runScripts(t, filepath.Join("testdata", "servers"),
		"POSTGRES="+enginetest.ServerURL(t, "postgres"), "MONGODB="+enginetest.ServerURL(t, "mongodb"),
		"HANGS_UP="+enginetest.NewRelay(t, "127.0.0.1:0").Address)
}

func TestEveryCommandHasAnExample(t *testing.T) {
	listed, err := exec.Command("readgate", "__complete", "").Output()
	if err != nil {
		t.Fatal(err)
	}
	commands := []string{"", "add-extra", "upgrade", "policy suggest", "policy show", "policy pseudonym"}
	for line := range strings.Lines(string(listed)) {
		if name, _, described := strings.Cut(line, "\t"); described && name != "help" {
			commands = append(commands, name)
		}
	}
	reference, _ := os.ReadFile("../../docs/cli.md")
	for _, command := range commands {
		help, err := exec.Command("readgate", append(strings.Fields(command), "--help")...).Output()
		if err != nil || !strings.Contains(string(help), "Examples:") || !strings.Contains(string(reference), "`"+command) || len(commands) < 20 {
			t.Errorf("%q has no example, or is not in docs/cli.md (%v)", command, err)
		}
	}
}
