package engine

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"readgate/internal/connstr"
)

// DriverFor picks the driver that the dialect names, or else the URL's scheme,
// or else a file's first bytes, or else its kind or ending. Any other file goes
// to the first embedded engine.
func DriverFor(drivers []Driver, dialect string, u connstr.URL) (Driver, error) {
	isFile := u.Scheme == "" && u.Path != ""
	for _, fits := range []func(Driver) bool{
		func(d Driver) bool { return d.Name == dialect },
		func(d Driver) bool { return slices.Contains(d.Schemes, u.Scheme) },
		func(d Driver) bool { return isFile && d.Signature.IsIn(u.Path) },
		func(d Driver) bool { return isFile && d.Takes != nil && d.Takes(u.Path) },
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

// Signature is the text that every file of an embedded engine has at an offset.
type Signature struct {
	Offset int64
	Text   string
}

// IsIn reports whether the file at path can be read, and has the signature.
func (s Signature) IsIn(path string) bool {
	if info, err := os.Stat(path); s.Text == "" || err != nil || !info.Mode().IsRegular() { // a pipe would block
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	found := make([]byte, len(s.Text))
	_, err = file.ReadAt(found, s.Offset)
	return err == nil && string(found) == s.Text
}

// optionName fits what can be shown of an option: anything else may be a piece of a password.
var optionName = regexp.MustCompile(`^[\w. -]{1,60}$`)

// Ignores names all that is set for a connection, but has no effect.
func (d Driver) Ignores(settings Settings) []string {
	names := slices.Clone(settings.URL.Dropped)
	if d.Ignored != nil {
		names = append(names, d.Ignored(settings)...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !optionName.MatchString(name) })
}

// IgnoresIn is Ignores for a URL alone.
func (d Driver) IgnoresIn(u connstr.URL) []string { return d.Ignores(Settings{URL: u}) }

// OptionsBut returns the names of a URL's options, but for the known ones in any letter case.
func OptionsBut(u connstr.URL, known ...string) (others []string) {
	for name := range u.Options {
		if !slices.ContainsFunc(known, func(own string) bool { return strings.EqualFold(own, name) }) {
			others = append(others, name)
		}
	}
	return others
}
