package mongodb

import (
	"cmp"
	"context"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"readgate/internal/engine"
	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/value"
)

// cleanupTimeout bounds each command that tidies up after a call.
const cleanupTimeout = 400 * time.Millisecond

// The server's error codes that matter here.
const (
	codeUnauthorized     = 13
	codeLoginFailed      = 18
	codeNoNamespace      = 26
	codeTimeExpired      = 50
	codeNoCommand        = 59
	codeNotSupported     = 115
	codeNotOnView        = 166
	codeDocumentDBLacks  = 303
	codeDistinctTooLarge = 17217
	codeUnknownStage     = 40324
)

// wrongMemberCodes say that a member turned a command away before starting it.
var wrongMemberCodes = []int32{10107, 13435, 13436}

func (db *database) Run(ctx context.Context, read guard.Read, sink engine.Sink) error {
	c, err := readCommand(read.Statement().Text)
	if err != nil {
		return err
	}
	return db.run(ctx, c, read.MaxRows(), sink)
}

func (db *database) run(ctx context.Context, c command, maxRows int, sink engine.Sink) error {
	switch {
	case c.counts():
		n, err := db.count(ctx, c)
		if err != nil {
			return err
		}
		sink.Columns([]engine.Column{{Name: count}})
		return sink.Row([]value.Value{value.Int(n)})
	case c.name == distinct:
		return db.distinct(ctx, c, maxRows, sink)
	}
	rows := table{sink: sink, positions: map[string]int{}}
	sink.Columns(nil)
	return db.stream(ctx, c.request(maxRows), rows.add)
}

func (db *database) count(ctx context.Context, c command) (n int64, err error) {
	if c.name == countDocuments {
		err = db.stream(ctx, c.request(0), func(document bson.Raw) error {
			n, _ = document.Lookup(count).AsInt64OK()
			return nil
		})
		return n, err
	}
	reply, err := ask[struct{ N int64 }](ctx, db, db.name, c.request(0))
	return reply.N, err
}

// distinct prefers the server's command, which can skip through an index. That
// takes no limit and fails beyond 16 MB, and then a pipeline does the work.
func (db *database) distinct(ctx context.Context, c command, maxRows int, sink engine.Sink) error {
	reply, err := ask[struct{ Values bson.RawValue }](ctx, db, db.name, c.request(0))
	if hasCode(err, codeDistinctTooLarge) {
		return db.run(ctx, c.asAggregate(c.stages()), maxRows, sink)
	}
	if err != nil {
		return err
	}
	values, err := bson.RawArray(reply.Values.Value).Values()
	sink.Columns([]engine.Column{{Name: c.key}})
	for i := 0; i < len(values) && err == nil; i++ {
		err = sink.Row([]value.Value{cell(values[i])})
	}
	return err
}

// sizeCounter fits the members of a plan that measure documents in bytes, and
// so would tell the length of a masked value.
var sizeCounter = regexp.MustCompile(`(?i)bytes|memUsage|(?:data|storage)Size`)

func (db *database) Explain(ctx context.Context, read guard.Read, analyze bool, sink engine.Sink) error {
	c, err := readCommand(read.Statement().Text)
	if err != nil {
		return err
	}
	plan, err := db.plan(ctx, c, read.MaxRows(), analyze)
	if err != nil {
		return err
	}
	sink.Columns([]engine.Column{{Name: "plan"}})
	plan = without(plan, "ok", "command", "serverParameters", "$clusterTime", "operationTime")
	return sink.Row([]value.Value{value.JSON([]byte(relaxed(tidyPlan(plan))))})
}

func (db *database) plan(ctx context.Context, c command, maxRows int, analyze bool) (bson.D, error) {
	verbosity := "queryPlanner"
	if analyze {
		verbosity = "executionStats"
	}
	c.options = without(c.options, "readConcern") // explain takes none
	return ask[bson.D](ctx, db, db.name, doc("explain", c.request(maxRows), "verbosity", verbosity))
}

// tidyPlan drops the server's address and the size counters, at any depth.
func tidyPlan(plan any) any {
	switch plan := plan.(type) {
	case bson.A:
		for i := range plan {
			plan[i] = tidyPlan(plan[i])
		}
	case bson.D:
		kept := bson.D{}
		for _, member := range plan {
			switch {
			case oneOf(member.Key, "parsedQuery", "filter", "indexBounds", "keyPattern", "transformBy", "sortPattern"):
				kept = append(kept, member) // their keys are the user's fields
			case !oneOf(member.Key, "serverInfo", "host", "connectionString") && !sizeCounter.MatchString(member.Key):
				kept = append(kept, bson.E{Key: member.Key, Value: tidyPlan(member.Value)})
			}
		}
		return kept
	}
	return plan
}

// ask sends a command whose answer is one document.
func ask[T any](ctx context.Context, db *database, on string, request bson.D) (reply T, err error) {
	err = db.send(ctx, request, func(ctx context.Context, c *client) (bool, error) {
		return false, c.Database(on).RunCommand(ctx, request, c.preference).Decode(&reply)
	})
	return reply, err
}

// list sends a command whose answer is a cursor, and returns all of it.
func list[T any](ctx context.Context, db *database, request bson.D) (items []T, err error) {
	err = db.stream(ctx, request, func(document bson.Raw) error {
		var item T
		err := bson.Unmarshal(slices.Clone(document), &item)
		items = append(items, item)
		return err
	})
	return items, err
}

// stream holds one batch at a time, which the server keeps under 16 MB.
func (db *database) stream(ctx context.Context, request bson.D, each func(bson.Raw) error) error {
	var stopped error
	err := db.send(ctx, request, func(ctx context.Context, c *client) (begun bool, err error) {
		cursor, err := c.Database(db.name).RunCommandCursor(ctx, request, c.preference)
		if err != nil {
			return false, err
		}
		defer tidyUp(ctx, cursor.Close)
		cursor.SetBatchSize(int32(min(max(amount(request, "batchSize"), amount(request, "cursor", "batchSize")), math.MaxInt32)))
		for stopped == nil && cursor.Next(ctx) {
			begun, stopped = true, each(cursor.Current)
		}
		return begun, cursor.Err()
	})
	return cmp.Or(err, stopped)
}

// send is the only way to the server. MongoDB has no read-only session, so it
// stands in for one: it knows the commands that read, and the two stages by
// which one of them could write. The driver adds the deadline as maxTimeMS.
func (db *database) send(ctx context.Context, request bson.D, exchange func(context.Context, *client) (begun bool, err error)) error {
	if !oneOf(request[0].Key, find, aggregate, count, distinct, "explain", "listCollections", "listIndexes", "listDatabases", "connectionStatus", "buildInfo") ||
		holdsKey(request, "$out", "$merge") {
		return fault.New(fault.DB, "the session is read-only").WithHint(onlyReads)
	}
	c, err := db.connect(ctx)
	if err != nil {
		return err
	}
	session, err := c.StartSession(options.Session().SetCausalConsistency(false))
	if err != nil {
		return translate(err)
	}
	defer session.EndSession(ctx)
	for retries := 2; ; retries-- {
		begun, err := exchange(mongo.NewSessionContext(ctx, session), c)
		switch {
		case err == nil:
			return nil
		case ctx.Err() == nil && !begun && retries > 0 && wasNotSent(err):
			continue
		case ctx.Err() != nil, wasLost(err):
			// A closed connection does not stop every command, nor any behind a proxy.
			tidyUp(ctx, func(ctx context.Context) error {
				return c.Database("admin").RunCommand(ctx, op("killSessions", session.ID()), c.preference).Err()
			})
		}
		return translate(err)
	}
}

// tidyUp outlives the call's context. If it fails, maxTimeMS and the server's
// timeout for idle cursors end what is left.
func tidyUp(ctx context.Context, work func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_ = work(ctx)
}

func wasNotSent(err error) bool {
	complaint, _ := errors.AsType[mongo.CommandError](err)
	var cleared driver.RetryablePoolError
	return errors.Is(err, errStale) || errors.As(err, &cleared) || slices.Contains(wrongMemberCodes, complaint.Code)
}

func wasLost(err error) bool {
	return mongo.IsNetworkError(err) && !mongo.IsTimeout(err) && !wasNotSent(err) &&
		!strings.Contains(err.Error(), "handshake")
}

// isLoginFailure tells a refusal from a connection that broke during the login.
func isLoginFailure(err error) bool {
	failure, inLogin := errors.AsType[*auth.Error](err)
	return inLogin && !errors.As(failure.Inner(), new(topology.ConnectionError))
}

// translate keeps addresses out of the driver's errors.
func translate(err error) error {
	if selection, ok := errors.AsType[topology.ServerSelectionError](err); ok {
		for _, server := range selection.Desc.Servers {
			if server.LastError != nil {
				return engine.Unreachable(server.LastError)
			}
		}
		return fault.NoConnection("no suitable server answered in time",
			"Check the hosts, replicaSet and readPreference in the URL; directConnection=true uses one host as it is.")
	}
	complaint, _ := errors.AsType[mongo.CommandError](err)
	_, unconnected := errors.AsType[topology.ConnectionError](err)
	failure := fault.New(fault.DB, "%s", complaint.Message)
	failure.Native = strconv.Itoa(int(complaint.Code))
	switch {
	case isLoginFailure(err), complaint.Code == codeLoginFailed, complaint.Code == codeUnauthorized && strings.Contains(complaint.Message, "requires authentication"):
		return engine.LoginFailed()
	case complaint.Code == codeTimeExpired, complaint.Code == 0 && mongo.IsTimeout(err):
		return engine.ErrTimedOut
	case errors.Is(err, context.Canceled):
		return fault.New(fault.DB, "cancelled")
	case wasLost(err):
		return engine.ErrLost
	case complaint.Code == 0 && (unconnected || mongo.IsNetworkError(err)):
		return engine.Unreachable(err)
	case complaint.Code == codeUnauthorized: // its message repeats the whole command
		failure.Reason, failure.Hint = "the account is not authorized for this read", "Use the collections that list_tables shows; readgate grants prints the role that is needed."
	case slices.Contains([]int32{codeNoCommand, codeNotSupported, codeDocumentDBLacks, codeUnknownStage}, complaint.Code):
		failure.Hint = "This server lacks that command or stage. Write the query in another way."
	case complaint.Message == "":
		failure.Reason = "the server's answer could not be understood"
	}
	return failure
}

// hasCode reports whether a translated error has one of the server's codes.
func hasCode(err error, codes ...int) bool {
	return err != nil && slices.ContainsFunc(codes, func(code int) bool { return fault.From(err).Native == strconv.Itoa(code) })
}

// isComplaint reports whether the server answered, and only refused the command.
func isComplaint(err error) bool { return err != nil && fault.From(err).Native != "" }

// unlessComplaint drops the refusal of a command whose answer is optional.
func unlessComplaint(err error) error {
	if isComplaint(err) {
		return nil
	}
	return err
}
