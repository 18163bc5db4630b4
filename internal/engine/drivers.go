package engine

import (
	"path/filepath"
	"slices"
	"strings"

	"readgate/internal/connstr"
)

// DriverFor picks the driver that the dialect names, or else the URL's scheme,
// or else a file's ending. A file with an unknown ending goes to the first
// embedded engine.
func DriverFor(drivers []Driver, dialect string, u connstr.URL) (Driver, error) {
	isFile := u.Scheme == "" && u.Path != ""
	for _, fits := range []func(Driver) bool{
		func(d Driver) bool { return d.Name == dialect },
		func(d Driver) bool { return slices.Contains(d.Schemes, u.Scheme) },
		func(d Driver) bool {
			return isFile && slices.Contains(d.Extensions, strings.ToLower(filepath.Ext(u.Path)))
		},
		func(d Driver) bool { return isFile && len(d.Extensions) > 0 },
	} {
		if i := slices.IndexFunc(drivers, fits); i >= 0 {
			return drivers[i], nil
		}
	}
	return Driver{}, BadURL("the URL's scheme names no known engine")
}
