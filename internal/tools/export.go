package tools

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"readgate/internal/export"
	"readgate/internal/gate"
	"readgate/internal/result"
)

var fileName = parameter{
	name: "name", kind: "string", required: true,
	description: "A new file's name, ending in .csv, .xlsx, .parquet or .jsonl",
}

func exportFile() tool {
	return tool{
		name: gate.ExportTool, title: "Export to a file",
		description: "Write the whole result of a read to a file for the user. Use .xlsx for a spreadsheet.",
		parameters:  []parameter{connection, sql, command, params, fileName},
		handle: func(ctx context.Context, s *gate.Session, args arguments) ([]byte, error) {
			path, err := export.PathIn(s.ExportDir(), args.of(fileName).text)
			if err != nil {
				return nil, err
			}
			progress, _ := ctx.Value(progressKey{}).(func(string))
			file, err := export.Run(ctx, s, export.Request{Query: queryOf(args), Path: path, Progress: progress})
			if err != nil {
				return nil, err
			}
			return result.Marshal(file), nil
		},
	}
}

func (t tool) writesFiles() bool { return t.name == gate.ExportTool }

type progressKey struct{}

// withProgress lets a handler report progress, if the client has asked for that.
func withProgress(ctx context.Context, request *mcp.CallToolRequest) context.Context {
	token := request.Params.GetProgressToken()
	if token == nil {
		return ctx
	}
	reports := 0 // the protocol wants a number that rises each time, which a count of rows may not
	return context.WithValue(ctx, progressKey{}, func(message string) {
		reports++
		report := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(reports), Message: message}
		_ = request.Session.NotifyProgress(ctx, report) // the work goes on without it
	})
}
