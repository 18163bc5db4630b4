package tools_test

import (
	"bufio"
	"fmt"
	"io"
	"testing"
)

func TestInitializeMayFollowDiscovery(t *testing.T) {
	const discover = `{"jsonrpc":"2.0","id":"probe","method":"server/discover","params":{"_meta":{` +
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`
	server, _ := streamServer(t, memory)
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	served := make(chan error)
	go func() { served <- server.ServeStream(t.Context(), in, out) }()
	lines := bufio.NewReader(replies)
	for _, step := range [][2]string{
		{discover, "supportedVersions"},
		{initialize("2025-06-18"), `"protocolVersion":"2025-06-18"`},
		{call("1", "SELECT 42", ""), "[[42]]"},
	} {
		fmt.Fprintln(requests, step[0])
		reply, _ := lines.ReadString('\n')
		wantAll(t, reply, step[1])
	}
	_ = requests.Close()
	if err := <-served; err != nil {
		t.Error(err)
	}
}
