package engine

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"strings"
)

// Verification is how far a server's certificate is checked.
type Verification uint8

// The levels of verification. The zero value is the strictest.
const (
	VerifyIdentity Verification = iota // who signed it, and whom it names
	VerifyCA                           // only who signed it
	VerifyNothing
)

// TLS is what a URL says about encryption. The files are PEM, and optional.
type TLS struct {
	Verify      Verification
	ServerName  string
	CA          string // replaces the system's authorities
	Certificate string // the client's; the file may hold its key too
	Key         string
}

// Config reads the files, and returns the settings for a driver.
func (t TLS) Config() (*tls.Config, error) {
	config := &tls.Config{ServerName: t.ServerName, InsecureSkipVerify: t.Verify != VerifyIdentity}
	if t.Verify == VerifyCA {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, config.RootCAs)
		}
	}
	err := LoadCertificates(config, t.CA, t.Certificate, t.Key)
	AcceptCommonName(config)
	return config, err
}

// AcceptCommonName lets a certificate without any subjectAltName name its host in
// the Common Name, as databases' own clients do. It changes only settings that
// verify a ServerName against authorities that the operator has named.
func AcceptCommonName(config *tls.Config) {
	if config == nil || config.InsecureSkipVerify || config.RootCAs == nil || config.ServerName == "" {
		return
	}
	config.InsecureSkipVerify = true // VerifyConnection does all that this skips
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verifyChain(state.PeerCertificates, config.RootCAs); err != nil {
			return err
		}
		// The state has the host that a driver was redirected to, but never an address.
		host, leaf := cmp.Or(state.ServerName, config.ServerName), *state.PeerCertificates[0]
		if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 {
			leaf.DNSNames = []string{leaf.Subject.CommonName}
			leaf.IPAddresses = []net.IP{net.ParseIP(leaf.Subject.CommonName)}
		}
		return leaf.VerifyHostname(host)
	}
}

// LoadCertificates adds the files of a [TLS] to settings that a driver has made.
func LoadCertificates(config *tls.Config, ca, certificate, key string) error {
	if ca != "" {
		config.RootCAs = x509.NewCertPool()
		if pem, err := os.ReadFile(ca); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return BadURL("the CA file cannot be read, or holds no PEM certificate")
		}
	}
	if certificate != "" {
		pair, err := tls.LoadX509KeyPair(certificate, cmp.Or(key, certificate))
		if err != nil {
			return BadURL("the client certificate or its key cannot be read")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

const untrusted = "the server's TLS certificate is not trusted"

// tlsFailures names the causes of a failed handshake. They go by crypto/tls's
// words, because several drivers pass on only the text of its errors.
var tlsFailures = []struct{ words, reason, hint string }{
	{"legacy Common Name", untrusted + ": it names its host only in the Common Name",
		"Name its CA in the URL, or reissue it with a subjectAltName."},
	{"insecure algorithm", untrusted + ": it is signed with SHA-1 or MD5", "Reissue it, or use an ssh tunnel."},
	{"IP SANs", untrusted + ": it does not name this address", "Use the host name that the certificate gives."},
	{"certificate is valid for", untrusted + ": it names another host", "Use the host name that it gives."},
	{"not valid for any names", untrusted + ": it names no host", "Reissue it, or verify only its CA."},
	{"has expired or is not yet valid", untrusted + ": it has expired, or is not yet valid",
		"Renew it, and check this machine's clock."},
	{"x509: certificate", untrusted, "Name the server's CA certificate in the URL."},
	{"does not look like a TLS handshake", "the server does not speak TLS on this port",
		"Check the port, and the TLS options in the connection's URL."},
	{"protocol version", "the server offers no TLS version from 1.2 on", "Enable TLS 1.2, or use an ssh tunnel."},
	{"tls: certificate required", "the server asks for a client certificate", "Name one in the URL, with its key."},
	{"tls: bad certificate", "the server refused the client certificate", "Check the one that the URL names."},
	{"tls: unknown certificate", "the server refused the client certificate", "Check the one that the URL names."},
	{"tls: handshake failure", "TLS could not be agreed: no cipher is shared, or a client certificate is missing",
		"Enable an ECDHE cipher on the server, or name a client certificate in the URL."},
}

// tlsFailure words err if TLS is its cause.
func tlsFailure(err error) (reason, hint string, found bool) {
	text := err.Error()
	for _, failure := range tlsFailures {
		if strings.Contains(text, failure.words) {
			return failure.reason, failure.hint, true
		}
	}
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return untrusted, "Name the server's CA certificate in the URL, and check the host name.", true
	}
	found = strings.Contains(strings.ToLower(text), "tls")
	return "TLS could not be agreed with the server", "Check the TLS options in the connection's URL.", found
}
