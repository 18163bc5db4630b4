package mongodb

import (
	"cmp"
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"readgate/internal/engine"
)

// superActions let an account give itself every other one.
var superActions = []string{"anyAction", "grantRole"}

var writeActions = []string{
	"insert", "update", "remove", "createCollection", "dropCollection", "createIndex", "dropIndex", "dropDatabase", "collMod",
	"convertToCapped", "renameCollectionSameDB", "createUser", "dropUser", "createRole", "changePassword", "applyOps", "shutdown",
}

type connectionStatus struct {
	AuthInfo struct {
		Users      []struct{ User string } `bson:"authenticatedUsers"`
		Roles      []struct{ Role string } `bson:"authenticatedUserRoles"`
		Privileges []struct {
			Resource struct{ DB string }
			Actions  []string
		} `bson:"authenticatedUserPrivileges"`
	} `bson:"authInfo"`
}

func (db *database) Account(ctx context.Context) (engine.Account, error) {
	build, err := ask[struct{ Version string }](ctx, db, db.name, doc("buildInfo", 1))
	if err != nil {
		return engine.Account{}, err
	}
	status, err := ask[connectionStatus](ctx, db, db.name, doc("connectionStatus", 1, "showPrivileges", true))
	if err != nil {
		return engine.Account{}, err
	}
	account, info := engine.Account{Version: "MongoDB " + build.Version, TLS: db.client.Load().tls}, status.AuthInfo
	if len(info.Users) == 0 {
		// A server that lists collections to a stranger has no access control.
		_, err := db.collections(ctx, doc("name", "any"))
		account.Superuser, account.CanWrite = true, true
		return account, err
	}
	account.User = info.Users[0].User
	for _, privilege := range info.Privileges {
		has := func(action string) bool { return slices.Contains(privilege.Actions, action) }
		account.Superuser = account.Superuser || slices.ContainsFunc(superActions, has) && oneOf(privilege.Resource.DB, "", "admin")
		account.CanWrite = account.CanWrite || account.Superuser || slices.ContainsFunc(writeActions, has)
	}
	if len(info.Privileges) == 0 { // a compatible product may tell only the roles
		for _, role := range info.Roles {
			account.Superuser = account.Superuser || role.Role == "root"
			account.CanWrite = account.CanWrite || !oneOf(role.Role, "read", "readAnyDatabase", "clusterMonitor")
		}
	}
	return account, nil
}

// Grants names the database in the role, so the command may run in any other,
// which is then the account's authSource.
func (db *database) Grants(ctx context.Context, request engine.GrantRequest) (engine.Grants, error) {
	statements, err := db.grants(ctx, request.User, cmp.Or(request.Password, engine.PasswordPlaceholder))
	return engine.Grants{Statements: statements}, err
}

func (db *database) grants(_ context.Context, user, password string) ([]string, error) {
	return []string{relaxed(doc("createUser", user, "pwd", password, "roles", bson.A{doc("role", "read", "db", db.name)}))}, nil
}
