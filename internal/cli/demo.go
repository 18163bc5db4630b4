package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"readgate/internal/config"
	"readgate/internal/demo"
	"readgate/internal/gate"
	"readgate/internal/result"
	"readgate/internal/tools"
)

// demoCalls are the assistant's side of the demo.
var demoCalls = []struct{ title, tool, arguments string }{
	{`You ask: "What quantity of each product did Harbour Cafe order?" The assistant finds the tables`,
		"search_schema", `{"pattern":"What quantity of each product did a customer order?"}`},
	{"It checks how the name is spelt", "find_value", `{"text":"Harbour Cafe"}`},
	{"It joins four tables", "query", `{"sql":"SELECT p.name, sum(i.quantity) AS n FROM customers c ` +
		`JOIN orders o ON o.customer_id = c.id JOIN order_items i ON i.order_id = o.id ` +
		`JOIN products p ON p.id = i.product_id WHERE c.name = :name GROUP BY p.id ORDER BY n DESC",` +
		`"params":{"name":"Harbour Café"}}`},
	{"A misspelt value would have given a wrong 0, but not in silence", "query",
		`{"sql":"SELECT count(*) FROM orders WHERE status = 'Refunded'"}`},
	{"It tries to write, and is refused", "query", `{"sql":"DELETE FROM orders WHERE status = 'refunded'"}`},
}

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Show a real MCP exchange with a sample shop; needs no set-up",
		Example: "  readgate demo",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			folder, err := os.MkdirTemp("", "readgate-demo-")
			if err != nil {
				return err
			}
			defer func() { _ = os.RemoveAll(folder) }()
			cfg, shop := config.Default(), filepath.Join(folder, "shop.db")
			cfg.Audit.Path, cfg.Connections = filepath.Join(folder, "audit.jsonl"), []config.Connection{config.NewConnection("shop", shop)}
			if err := demo.CreateShop(shop); err != nil {
				return err
			}
			fmt.Fprintln(a.stdout, "A coffee roaster's shop, in a temporary SQLite file, served over MCP.")
			if err := a.withGateFor(cfg, func(g *gate.Gate) error { return a.converse(command.Context(), g) }); err != nil {
				return err
			}
			log, err := os.ReadFile(cfg.Audit.Path)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "\n%s\n%s\n%s\n  readgate add && readgate install claude-code\n",
				a.paint(bold, "Every call is in the audit log"), a.paint(dim, string(log)),
				a.paint(bold, "Connect an assistant to your own database (`readgate install --help` lists the other clients)"))
			return nil
		},
	}
}

// converse plays an MCP client of a server over g.
func (a *app) converse(ctx context.Context, g *gate.Gate) (err error) {
	server, err := tools.New(g, tools.Options{Version: a.version})
	if err != nil {
		return err
	}
	serverIn, requests := io.Pipe()
	replies, serverOut := io.Pipe()
	served := make(chan error, 1)
	go func() { served <- errors.Join(server.ServeStream(ctx, serverIn, serverOut), serverOut.Close()) }()
	defer func() { err = errors.Join(err, requests.Close(), <-served) }()

	var reply struct {
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	answers := json.NewDecoder(replies)
	fmt.Fprintln(requests, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":`+
		`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"demo","version":"1"}}}`)
	if err := answers.Decode(&reply); err != nil {
		return err
	}
	fmt.Fprintln(requests, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	for i, call := range demoCalls {
		fmt.Fprintf(requests, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%s,"arguments":%s}}`+"\n",
			i+1, result.Marshal(call.tool), call.arguments)
		if err := answers.Decode(&reply); err != nil {
			return err
		}
		style := green
		if reply.Result.IsError {
			style = red
		}
		fmt.Fprintf(a.stdout, "\n%s\n→ %s %s\n", a.paint(bold, call.title), call.tool, call.arguments)
		for _, content := range reply.Result.Content {
			fmt.Fprintln(a.stdout, "←", a.paint(style, content.Text))
		}
	}
	return nil
}
