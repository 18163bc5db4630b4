package config

import (
	"errors"
	"net/url"
	"strings"

	"readgate/internal/connstr"
)

// HTTP configures serve --http.
type HTTP struct {
	Clients []Client `yaml:"clients"`
	OIDC    *OIDC    `yaml:"oidc"`
	// PublicURL is the address of /mcp as clients see it.
	PublicURL      string   `yaml:"public_url"`
	AllowedHosts   []string `yaml:"allowed_hosts"`
	AllowedOrigins []string `yaml:"allowed_origins"`
	TLSCert        string   `yaml:"tls_cert"`
	TLSKey         string   `yaml:"tls_key"`
	MaxConcurrent  int      `yaml:"max_concurrent" min:"1" max:"100000"`
}

// OIDC names the issuer whose tokens are accepted. A value of Claim picks the Client.
type OIDC struct {
	Issuer   string   `yaml:"issuer"`
	Audience string   `yaml:"audience"`
	Claim    string   `yaml:"claim"`
	Scopes   []string `yaml:"scopes" split:"space"` // that clients are told to ask for
}

// SSH is a tunnel. What it leaves out comes from ~/.ssh/config.
type SSH struct {
	Host          string `yaml:"host"` // an alias, or [user@]host[:port]
	User          string `yaml:"user"`
	Port          int    `yaml:"port" min:"1" max:"65535"`
	KeyFile       string `yaml:"key_file"`
	PassphraseEnv string `yaml:"passphrase_env"`
	Jump          string `yaml:"jump"` // as ssh's -J takes it
	KnownHosts    string `yaml:"known_hosts"`
}

func (h *HTTP) check(folder string) error {
	resolveAll(folder, &h.TLSCert, &h.TLSKey)
	if h.TLSKey != "" && h.TLSCert == "" {
		return errors.New("tls_key needs tls_cert")
	}
	if public, err := url.Parse(h.PublicURL); h.PublicURL != "" && (err != nil || public.Host == "" || !strings.HasPrefix(public.Scheme, "http")) {
		return errors.New("public_url must be a URL such as https://data.example.com/mcp")
	}
	if h.OIDC == nil {
		return nil
	}
	issuer, err := url.Parse(h.OIDC.Issuer)
	switch {
	case h.OIDC.Audience == "" || h.OIDC.Claim == "" || len(h.Clients) == 0:
		return errors.New("oidc needs issuer, audience and claim, and an entry under clients for each value of that claim")
	case err != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || !connstr.IsLoopback(issuer.Hostname())):
		return errors.New("oidc.issuer must be an https URL")
	}
	return nil
}

// resolveAll applies [Resolve] to the paths that are set.
func resolveAll(folder string, paths ...*string) {
	for _, path := range paths {
		if *path != "" {
			*path = Resolve(folder, *path)
		}
	}
}
