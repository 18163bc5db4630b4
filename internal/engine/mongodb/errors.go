package mongodb

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

// The server's error codes that matter here.
const (
	codeUnauthorized     = 13
	codeLoginFailed      = 18
	codeNoNamespace      = 26
	codeTimeExpired      = 50
	codeNotOnView        = 166
	codeDistinctTooLarge = 17217
	// Each check of a stage or an operator has a code of its own, from this one up.
	firstLocationCode = 13600
)

var (
	// wrongMemberCodes say that a member turned a command away before starting it.
	wrongMemberCodes = []int32{10107, 13435, 13436}
	wrongQueryCodes  = []int32{2, 9, 14, 15, 27, 40, 168, 241, 291, 10065}

	hints = []struct {
		codes []int32
		text  string
	}{
		{
			[]int32{59, 115, 303, 40324, 31082},
			"This server lacks that command or stage. Write the query in another way.",
		},
		{[]int32{146, 292, 16945}, "It needs too much memory. Filter first, sort by an index, or set allowDiskUse."},
		{[]int32{10334, 4568}, "A document grew beyond 16 MB. Gather less in $push, $lookup or $facet."},
		{[]int32{27, 291}, "It needs an index that the collection lacks; describe_table lists them."},
		{[]int32{24, 46}, "The collection is locked by other work. Try again later."},
		{[]int32{91, 189, 11600, 11602}, "The server is shutting down or changing its role. Try again in a moment."},
		{wrongMemberCodes, "This member serves no such reads. Tell the user to check readPreference in the URL."},
		{
			[]int32{43, 175, 237, 11601},
			"Someone stopped the query, or changed the collection. Ask before you repeat it.",
		},
	}

	errFrozen = engine.ErrTimedOut.WithHint(
		"The server did not answer a request to stop it either, so it may be frozen or cut off. Tell the user.")
)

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
	switch {
	case isLoginFailure(err), complaint.Code == codeLoginFailed,
		complaint.Code == codeUnauthorized && strings.Contains(complaint.Message, "requires authentication"):
		return engine.LoginFailed()
	case complaint.Code == codeTimeExpired, complaint.Code == 0 && mongo.IsTimeout(err):
		return engine.ErrTimedOut
	case errors.Is(err, context.Canceled):
		return fault.New(fault.DB, "cancelled")
	case wasLost(err):
		return engine.ErrLost
	case complaint.Code == 0 && (unconnected || mongo.IsNetworkError(err)):
		return engine.Unreachable(err)
	}
	return classify(complaint)
}

func classify(complaint mongo.CommandError) error {
	failure := &fault.Error{Code: fault.DB, Reason: complaint.Message, Native: strconv.Itoa(int(complaint.Code))}
	for _, hint := range hints {
		if slices.Contains(hint.codes, complaint.Code) {
			failure.Hint = hint.text
		}
	}
	switch {
	case complaint.Code == codeUnauthorized: // its message repeats the whole command
		failure.Reason = "the account is not authorized for this read"
		failure.Hint = "Use the collections that list_tables shows; readgate grants prints the role that is needed."
	case complaint.Message == "":
		failure.Reason = "the server's answer could not be understood"
	case slices.Contains(wrongQueryCodes, complaint.Code), complaint.Code >= firstLocationCode:
		failure.Cause = fault.WrongQuery
	}
	return failure
}

// hasCode reports whether a translated error has one of the server's codes.
func hasCode(err error, codes ...int) bool {
	return err != nil &&
		slices.ContainsFunc(codes, func(code int) bool { return fault.From(err).Native == strconv.Itoa(code) })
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
