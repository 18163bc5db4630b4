package oracle

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/fault"
	"readgate/internal/guard"
	"readgate/internal/sqlscan"
)

var (
	// credentials holds the dictionary tables with password hashes, keys or
	// samples of those. See also holdsCredentials.
	credentials = sqlscan.Words(`USER$ USER$MIG USER_HISTORY$ LINK$ ENC$ DEFAULT_PWD$ XS$VERIFIERS CDB_LOCAL_ADMINAUTH$ PDB_CREATE$ PDB_SYNC$
		SCHEDULER$_CREDENTIAL _BASE_USER HISTGRM$ HIST_HEAD$ DBA_USERS_WITH_DEFPWD CDB_USERS_WITH_DEFPWD
		WWV_FLOW_FND_USER WWV_CREDENTIALS MGMT_CREDENTIALS2`)

	// reaching holds the built-in functions and types that open a file or a URL,
	// or that wait.
	reaching = sqlscan.Words(`BFILENAME URITYPE HTTPURITYPE FTPURITYPE DBURITYPE XDBURITYPE URIFACTORY SYS_DBURIGEN
		XMLTRANSFORM XMLTRANSFORMBLOB XMLISVALID SLEEP`)

	// harmlessMembers holds the parts of Oracle's packages that only compute.
	harmlessMembers = sqlscan.Words(`STANDARD.* UTL_RAW.* UTL_I18N.* UTL_MATCH.* UTL_ENCODE.* UTL_URL.ESCAPE UTL_URL.UNESCAPE
		UTL_COMPRESS.LZ_COMPRESS UTL_COMPRESS.LZ_UNCOMPRESS
		DBMS_LOB.SUBSTR DBMS_LOB.INSTR DBMS_LOB.GETLENGTH DBMS_LOB.COMPARE
		DBMS_RANDOM.VALUE DBMS_RANDOM.NORMAL DBMS_RANDOM.STRING DBMS_RANDOM.RANDOM DBMS_CRYPTO.HASH DBMS_CRYPTO.MAC
		DBMS_UTILITY.GET_TIME DBMS_UTILITY.GET_HASH_VALUE DBMS_ASSERT.ENQUOTE_LITERAL DBMS_ASSERT.ENQUOTE_NAME
		DBMS_ROWID.ROWID_OBJECT DBMS_ROWID.ROWID_RELATIVE_FNO DBMS_ROWID.ROWID_BLOCK_NUMBER DBMS_ROWID.ROWID_ROW_NUMBER
		DBMS_FLASHBACK.GET_SYSTEM_CHANGE_NUMBER DBMS_XMLGEN.CONVERT APEX_STRING.SPLIT APEX_STRING.SPLIT_NUMBERS
		SDO_GEOM.SDO_AREA SDO_GEOM.SDO_LENGTH SDO_GEOM.SDO_DISTANCE SDO_GEOM.SDO_BUFFER SDO_GEOM.SDO_CENTROID SDO_GEOM.SDO_MBR
		SDO_GEOM.SDO_INTERSECTION SDO_GEOM.SDO_UNION SDO_GEOM.RELATE SDO_GEOM.WITHIN_DISTANCE SDO_CS.TRANSFORM
		SDO_UTIL.TO_WKTGEOMETRY SDO_UTIL.FROM_WKTGEOMETRY SDO_UTIL.TO_GEOJSON SDO_UTIL.GETVERTICES SDO_UTIL.GETNUMVERTICES`)

	// harmlessMethods holds the methods of JSON items, XMLTYPE, ANYDATA and
	// SDO_GEOMETRY that only compute.
	harmlessMethods = sqlscan.Words(`ABS AVG BINARY BOOLEAN BOOLEANONLY CEILING COUNT DATE DATEWITHTIME DOUBLE DSINTERVAL FLOAT FLOOR LENGTH
		LOWER MAX MAXNUMBER MAXSTRING MIN MINNUMBER MINSTRING NUMBER NUMBERONLY SIZE STRING STRINGONLY SUM TIMESTAMP TYPE UPPER YMINTERVAL
		CREATEXML EXTRACT EXISTSNODE GETBLOBVAL GETCLOBVAL GETNUMBERVAL GETSTRINGVAL GETROOTELEMENT GETNAMESPACE ISFRAGMENT
		GETTYPENAME ACCESSNUMBER ACCESSVARCHAR2 ACCESSDATE ACCESSTIMESTAMP CONVERTNUMBER CONVERTVARCHAR2 CONVERTDATE
		GET_WKT GET_WKB GET_GTYPE GET_DIMS GET_GEOJSON`)

	// harmlessObjects holds the types, functions and operators of Oracle's own that
	// live in the catalog and only compute. See also isHarmlessObject.
	harmlessObjects = sqlscan.Words(`ODCIVARCHAR2LIST ODCINUMBERLIST ODCIDATELIST ODCIRAWLIST KU$_VCNT DBMS_DEBUG_VC2COLL ANYDATA
		XMLTYPE XMLAGG XMLCONCAT XMLSEQUENCE XMLSEQUENCETYPE XMLFORMAT SYS_XMLAGG SYS_XMLGEN EXTRACT EXISTSNODE COLLECT STRAGG
		JSON_DATAGUIDE CONTAINS CATSEARCH MATCHES SCORE SCN_TO_TIMESTAMP TIMESTAMP_TO_SCN
		ORA_DATABASE_NAME DATABASE_NAME ORA_LOGIN_USER LOGIN_USER ORA_INSTANCE_NUM INSTANCE_NUM
		SDO_GEOMETRY SDO_POINT_TYPE SDO_ELEM_INFO_ARRAY SDO_ORDINATE_ARRAY SDO_FILTER SDO_RELATE SDO_NN SDO_NN_DISTANCE
		SDO_WITHIN_DISTANCE SDO_ANYINTERACT SDO_CONTAINS SDO_INSIDE SDO_COVERS SDO_COVEREDBY SDO_TOUCH SDO_OVERLAPS SDO_EQUAL`)

	// definable holds the kinds of object whose DDL has no secret in it.
	definable = sqlscan.Words(`TABLE VIEW MATERIALIZED_VIEW INDEX CONSTRAINT REF_CONSTRAINT SEQUENCE SYNONYM TRIGGER FUNCTION PROCEDURE
		PACKAGE PACKAGE_SPEC PACKAGE_BODY TYPE`)
)

// Judge asks the catalog only about a statement whose tokens have passed.
func (db *database) Judge(ctx context.Context, statement guard.Statement) error {
	names, err := db.judgeText(statement)
	if err != nil {
		return err
	}
	return (&resolver{db: db, refuse: guard.Function}).check(ctx, names)
}

func (db *database) judgeText(statement guard.Statement) ([]dotted, error) {
	tokens, _ := explained(statement.Tokens)
	for i := range tokens {
		if tokens[i].Is("WITH") && tokens.At(i+1).Is("FUNCTION", "PROCEDURE") && !tokens.At(i+2).Is("AS", "(") {
			return nil, guard.Nested(tokens[i+1].Text)
		}
	}
	if err := cmp.Or(mustSelect(tokens), checkClauses(tokens)); err != nil {
		return nil, err
	}
	names := namesIn(tokens)
	xml := xmlCheck{tokens: tokens, args: statement.Args}
	for _, name := range names {
		if err := db.checkName(name); err != nil {
			return nil, err
		}
		if err := xml.check(name); err != nil && !db.settings.Vouches("sys", name.last()) {
			return nil, err
		}
	}
	return names, nil
}

// explained returns the statement inside EXPLAIN PLAN [SET STATEMENT_ID = '…']
// FOR, or else tokens. The form with INTO stays wrapped, and so is refused.
func explained(tokens sqlscan.Tokens) (inner sqlscan.Tokens, wrapped bool) {
	switch {
	case tokens.Match(0, "EXPLAIN", "PLAN", "FOR"):
		return tokens[3:], true
	case tokens.Match(0, "EXPLAIN", "PLAN", "SET", "STATEMENT_ID", "=") && tokens.At(5).Kind == sqlscan.String && tokens.Match(6, "FOR"):
		return tokens[7:], true
	}
	return tokens, false
}

func mustSelect(tokens sqlscan.Tokens) error {
	switch verb := tokens.Verb(); {
	case verb.Is("SELECT"):
		return nil
	case verb.Kind == sqlscan.Word:
		return guard.NotARead(strings.ToUpper(verb.Text))
	}
	return guard.NotARead("")
}

func checkClauses(tokens sqlscan.Tokens) error {
	model := false // whose rules may be marked UPDATE
	for i, token := range tokens {
		if doubt := ambiguity(tokens, i); doubt != "" {
			return guard.Unparsable(doubt)
		}
		switch {
		case token.Text == "@":
			return refuseLink()
		case token.Kind != sqlscan.Word || len(token.Text) < len("INTO"):
		case token.Is("UPDATE", "SHARE") && tokens.At(i-1).Is("FOR"):
			return guard.RowLock()
		case token.Is("EXTERNAL") && tokens.At(i+1).Is("MODIFY", "("): // names a file or a program
			return guard.Nested("External")
		case tokens.At(i - 1).Is("."): // a field of a JSON document
		case token.Is("MEASURES"):
			model = true
		case token.Is("INTO", "DELETE", "DROP", "ALTER", "GRANT", "REVOKE", "LOCK"), token.Is("UPDATE") && !model,
			token.Is("CREATE") && !tokens.At(i+1).Is("ON"): // JSON_TRANSFORM has CREATE ON MISSING
			return guard.Nested(strings.ToUpper(token.Text))
		}
	}
	return nil
}

func refuseLink() error {
	return fault.New(fault.SQLGuard, "database_link_not_allowed").
		WithHint("Read local tables. The operator can add the other database as a connection.")
}

// checkName refuses what a name shows by its spelling alone.
func (db *database) checkName(name dotted) error {
	last := len(name.parts) - 1
	for i, part := range name.parts {
		switch {
		case holdsCredentials(part):
			return guard.Credentials(part)
		case showsFiles(part):
			return refuseFiles(part)
		case part == "NEXTVAL" && (i > 0 || name.member):
			return fault.New(fault.SQLGuard, "function_blacklisted: nextval").WithHint("Read LAST_NUMBER in ALL_SEQUENCES, which changes nothing.")
		case i < last && isOraclePackage(part):
			if member := name.parts[i+1]; !isHarmlessMember(part, member, name) && !db.settings.Vouches("sys", part+"."+member) {
				return guard.Function(part + "." + member)
			}
			return nil
		case (name.called || i < last && part != "SLEEP") && reaching[part] && !db.settings.Vouches("sys", part):
			return guard.Function(part)
		}
	}
	if !name.called || last == 0 && !name.member || harmlessMethods[name.last()] || db.mayBeVouched(name) {
		return nil
	}
	// What remains is a method, or a call into a package or a schema.
	if last > 0 {
		qualifier := name.parts[last-1]
		if isHarmlessMember(qualifier, name.last(), name) || isHarmlessObject(name.last()) ||
			last == 1 && strings.EqualFold(qualifier, cmp.Or(db.schema, db.settings.URL.User)) {
			return nil
		}
	}
	return guard.Function(name.String())
}

// mayBeVouched leaves it to the catalog to say in which schema the name is.
func (db *database) mayBeVouched(name dotted) bool {
	written := "." + strings.ToLower(name.String())
	return slices.ContainsFunc(db.settings.AllowFunctions, func(entry string) bool {
		return strings.HasSuffix(written, "."+entry) || strings.HasSuffix(entry, written)
	})
}

// holdsCredentials also covers the views behind the export tools, and the
// server's memory.
func holdsCredentials(name string) bool {
	return credentials[name] || hasPrefix(name, "X$", "X_$", "EXU8", "EXU9", "EXU10", "EXU11") ||
		strings.HasPrefix(name, "KU$_") && strings.HasSuffix(name, "_VIEW")
}

// showsFiles holds for the views that read the server's trace files and logs.
func showsFiles(name string) bool {
	return hasPrefix(strings.TrimPrefix(name, "G"), "V$DIAG_", "V_$DIAG_") && !strings.HasSuffix(name, "$DIAG_INFO")
}

func refuseFiles(view string) error {
	return fault.New(fault.SQLGuard, "catalog_not_allowed: %s", strings.ToLower(view)).
		WithHint("That view reads the server's files. Use another catalog view.")
}

// isOraclePackage recognises the commonest ones. The catalog knows the rest.
func isOraclePackage(name string) bool {
	return hasPrefix(name, "DBMS_", "UTL_", "OWA_", "KUPP$", "WWV_FLOW", "CTX_DDL", "CTX_DOC", "CTX_QUERY", "CTX_REPORT", "APEX_WEB_SERVICE", "APEX_MAIL", "APEX_UTIL")
}

func isHarmlessObject(name string) bool {
	return harmlessObjects[name] || hasPrefix(name, "SDO_AGGR_")
}

// isHarmlessMember judges a member of one of Oracle's packages as call uses it.
func isHarmlessMember(pkg, member string, call dotted) bool {
	switch qualified := pkg + "." + member; qualified {
	case "DBMS_METADATA.GET_DDL", "DBMS_METADATA.GET_DEPENDENT_DDL":
		kind := call.rest.At(1)
		return call.called && kind.Kind == sqlscan.String && definable[content(kind)] && call.rest.At(2).Is(",")
	case "DBMS_XPLAN.DISPLAY", "DBMS_XPLAN.DISPLAY_CURSOR":
		return !call.called || takesPlainWords(call.rest)
	default:
		return harmlessMembers[qualified] || harmlessMembers[pkg+".*"]
	}
}

// plainWords matches a name, an id or a format, in quotes.
var plainWords = regexp.MustCompile(`^'[\w ,+-]*'$`)

// takesPlainWords holds for at most three literals with nothing but words in
// them. DBMS_XPLAN builds SQL from its arguments: the first may name a table, and
// the fourth is a predicate.
func takesPlainWords(call sqlscan.Tokens) bool {
	for i, argument := 1, 1; argument <= 3; i, argument = i+2, argument+1 {
		isFirst := argument == 1
		if call.At(i).Is("FORMAT") && call.Match(i+1, "=", ">") {
			i, isFirst = i+3, false
		}
		switch token := call.At(i); {
		case token.Is(")"):
			return true
		case token.Kind == sqlscan.Number, token.Is("NULL"):
		case !plainWords.MatchString(token.Text), isFirst && strings.ContainsAny(token.Text, " ,"):
			return false
		}
		if !call.At(i + 1).Is(",") {
			return call.At(i + 1).Is(")")
		}
	}
	return false
}
