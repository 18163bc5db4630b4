package mssql

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"

	mssqldb "github.com/microsoft/go-mssqldb"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

const (
	unreadableReplica = 976
	needsReadIntent   = 978
	lockTimeout       = 1222
)

var (
	missingKind = map[int32]fault.Cause{
		208:  fault.MissingTable,
		207:  fault.MissingColumn,
		4104: fault.MissingColumn,
		195:  fault.MissingFunction,
		4121: fault.MissingFunction,
	}
	// quotedName finds the last name in a message, since 4121 has two.
	quotedName = regexp.MustCompile(`^(?:.*" .* )?.*?['"](.+)['"]`)
)

// translate words an error of the driver. Unless that is the server's complaint
// or a confirmed cancel, the stream cannot be trusted again.
func (c *connection) translate(ctx context.Context, err error) error {
	complaint, fromServer := errors.AsType[mssqldb.Error](err)
	if !fromServer && !errors.Is(err, ctx.Err()) {
		c.wire.Cut()
	}
	switch {
	case c.wire.Exceeded():
		return errRowTooLarge
	case ctx.Err() != nil:
		return engine.ErrTimedOut
	case !fromServer:
		return engine.ErrLost
	case len(complaint.All) > 0:
		complaint = complaint.All[0] // the later ones follow from it
	}
	failure := &fault.Error{Code: fault.DB, Reason: complaint.Message, Native: strconv.Itoa(int(complaint.Number))}
	if complaint.Number == lockTimeout {
		return failure.Because(fault.TimedOut, "").WithHint(afterLock)
	}
	name := quotedName.FindStringSubmatch(complaint.Message)
	if cause := missingKind[complaint.Number]; cause != fault.Unclassified && name != nil {
		return failure.Because(cause, name[1])
	}
	for _, cause := range hints {
		if slices.Contains(cause.numbers, complaint.Number) {
			return failure.WithHint("%s", cause.hint)
		}
	}
	// Syntax errors have the class 15, and others that "the user can correct" 16.
	if complaint.Class == 15 || complaint.Class == 16 {
		return failure.Because(fault.WrongQuery, "")
	}
	return failure
}

const (
	afterLock              = "Another session holds a lock. Try again shortly, or tell the user."
	afterUnreadableReplica = "This replica is suspended or allows no reads. The operator can point the URL at another."
	afterNeedsReadIntent   = "The operator can add applicationintent=ReadOnly to the URL."
)

// hints has the next step for failures that rewording the query does not mend.
var hints = []struct {
	numbers []int32
	hint    string
}{
	{[]int32{229, 230, 262, 297, 300, 916}, "This account lacks a permission. Name only the tables and columns that " +
		"describe_table shows as readable, in place of *, or tell the user."},
	{[]int32{1205}, afterLock},
	{[]int32{446, 451, 457, 468}, "Add COLLATE DATABASE_DEFAULT to one side."},
	{
		[]int32{4413, 4502, 5313},
		"The view or synonym is broken, and its owner must mend it. Read the base tables instead.",
	},
	{[]int32{596, 3948, 6005, 40197, 40501, 40613}, "The server is shutting down, moving or busy. Try again shortly."},
	{[]int32{unreadableReplica}, afterUnreadableReplica},
	{[]int32{needsReadIntent}, afterNeedsReadIntent},
	{[]int32{701, 1105, 8623, 8645}, "It needs more than the server can give. Read less, or use a shorter list."},
	{[]int32{7601, 7609, 6263}, "The table or the server lacks full-text search or CLR. Use LIKE, or tell the user."},
	{
		[]int32{8003},
		"SQL Server takes 2,100 parameters. Pass the list as JSON: IN (SELECT value FROM OPENJSON(:list)).",
	},
	{[]int32{41368}, "Add WITH (SNAPSHOT) after a memory-optimised table."},
}
