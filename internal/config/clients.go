package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"readgate/internal/fault"
	"readgate/internal/policy"
)

// Client is an identity. One without a token is reached through OIDC only.
type Client struct {
	Name     string
	TokenEnv string `yaml:"token_env"`
	// These lists are nil if their key is absent. That means every connection, the
	// server's tools, and the group that has the client's name.
	Connections []string `yaml:"connections" null:"empty"`
	Tools       []string `yaml:"tools" null:"empty"`
	Groups      []string `yaml:"groups" null:"empty"`

	RateLimitPerMin          int    `yaml:"rate_limit_per_min" min:"1"`
	RateLimitPerPersonPerMin int    `yaml:"rate_limit_per_person_per_min" min:"1"`
	MaxRows                  int    `yaml:"max_rows" min:"1" max:"1000000000"`
	MaxConcurrent            int    `yaml:"max_concurrent" min:"1" max:"100000"`
	Expires                  string `yaml:"expires"` // the last day, in UTC

	Access []Access `yaml:"access"`

	line int
}

func (c *Client) begin(name string, line int) { c.Name, c.line = name, line }

// Access narrows what a client can read on one connection.
type Access struct {
	Connection string
	Policy     Policy            `yaml:"policy"`
	Role       string            `yaml:"role"`
	Settings   map[string]string `yaml:"settings"`
}

func (a *Access) begin(name string, _ int) { a.Connection = name }

// MayUse reports whether the client has a connection.
func (c Client) MayUse(connection string) bool {
	return c.Connections == nil || slices.Contains(c.Connections, connection)
}

// AccessTo returns the entry for a connection, or the zero one.
func (c Client) AccessTo(connection string) Access {
	if i := slices.IndexFunc(c.Access, func(a Access) bool { return a.Connection == connection }); i >= 0 {
		return c.Access[i]
	}
	return Access{}
}

// HasExpired reports whether the client's last day is over.
func (c Client) HasExpired(now time.Time) bool {
	return c.Expires != "" && now.UTC().Format(time.DateOnly) > c.Expires
}

var (
	// ClaimReference fits ${claims.NAME}, which stands for a claim of the caller's token.
	ClaimReference = regexp.MustCompile(`\$\{claims\.([^{}]+)\}`)
	// customSetting has a dot, as none of the server's own settings does.
	customSetting = regexp.MustCompile(`^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+$`)
)

func (c Client) check(config *Config) error {
	_, notADate := time.Parse(time.DateOnly, c.Expires)
	switch {
	case c.TokenEnv == "" && config.HTTP.OIDC == nil:
		return errors.New("set token_env, or configure http.oidc")
	case c.TokenEnv != "" && !variableName.MatchString(c.TokenEnv):
		return errors.New("token_env takes the bare name of a variable")
	case c.Expires != "" && notADate != nil:
		return errors.New("expires takes a date such as 2030-12-31")
	case c.Tools != nil && len(c.Tools) == 0:
		return errors.New("tools is empty; name some, or remove the key")
	}
	named := slices.Clone(c.Connections)
	for _, access := range c.Access {
		named = append(named, access.Connection)
	}
	for _, name := range named {
		if names := config.Names(); !slices.Contains(names, name) {
			return fmt.Errorf("there is no connection %s. %s", showKey(name), fault.Suggest("connections", name, names))
		}
	}
	for _, connection := range config.Connections {
		if err := c.AccessTo(connection.Name).check(connection, config.HTTP.OIDC != nil); err != nil {
			return fmt.Errorf("access.%s: %w", connection.Name, err)
		}
	}
	return nil
}

func (a Access) check(connection Connection, hasClaims bool) error {
	templates := a.Role
	for name, value := range a.Settings {
		if !customSetting.MatchString(name) {
			return errors.New("settings takes only custom names, which have a dot, such as app.tenant")
		}
		templates += " " + value
	}
	changesSettings := func(function string) bool { return strings.HasSuffix(function, "set_config") }
	switch {
	case strings.Contains(ClaimReference.ReplaceAllString(templates, ""), "${"):
		return errors.New("write a claim as ${claims.NAME}")
	case !hasClaims && ClaimReference.MatchString(templates):
		return errors.New("a claim needs http.oidc")
	case (a.Role != "" || len(a.Settings) > 0) && slices.ContainsFunc(connection.AllowFunctions, changesSettings):
		return errors.New("with set_config in allow_functions, the caller could change its role and settings")
	}
	_, err := policy.New(a.Policy.Mask, a.Policy.Hide)
	return err
}
