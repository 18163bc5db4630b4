package mongodb

import (
	"cmp"
	"crypto/tls"
	"net/url"
	"strings"

	"readgate/internal/connstr"
	"readgate/internal/engine"
)

// optionAliases maps PyMongo's names, in lower case, to the driver's.
var optionAliases = map[string]string{
	"tlsallowinvalidcertificates": "tlsInsecure", "ssl_ca_certs": "tlsCAFile", "ssl_certfile": "tlsCertificateKeyFile",
}

// knownOptions are honoured, or say how to write, and so cannot matter to a read.
var knownOptions = strings.Fields(`
	appName authMechanism authMechanismProperties authSource compressors zlibCompressionLevel zstdCompressionLevel
	connect directConnection replicaSet loadBalanced srvMaxHosts srvServiceName connectTimeoutMS
	serverSelectionTimeoutMS heartbeatFrequencyMS heartbeatIntervalMS localThresholdMS serverMonitoringMode
	maxIdleTimeMS maxConnecting readPreference readPreferenceTags maxStaleness maxStalenessSeconds
	tls ssl tlsCAFile ssl_ca_certs sslCertificateAuthorityFile tlsCertificateKeyFile ssl_certfile
	sslClientCertificateKeyFile tlsCertificateKeyFilePassword sslClientCertificateKeyPassword tlsCertificateFile
	tlsPrivateKeyFile tlsInsecure sslInsecure tlsAllowInvalidCertificates tlsAllowInvalidHostnames
	tlsDisableOCSPEndpointCheck tlsDisableCertificateRevocationCheck uuidRepresentation
	retryWrites w journal wtimeoutMS`)

func ignored(settings engine.Settings) []string {
	names := engine.OptionsBut(settings.URL, knownOptions...)
	if _, known := uuidFormOf(settings.URL.Option("uuidRepresentation")); !known {
		names = append(names, "uuidRepresentation")
	}
	if settings.TimeZone != "" {
		names = append(names, "time_zone")
	}
	if settings.Encoding != "" {
		names = append(names, "encoding")
	}
	return names
}

// forDriver returns the URL as the driver reads it.
func forDriver(given connstr.URL) connstr.URL {
	u := given
	u.Scheme, u.Options = "mongodb", url.Values{}
	for key, values := range given.Options {
		for _, text := range values {
			if text == "True" || text == "False" {
				text = strings.ToLower(text)
			}
			if !strings.EqualFold(key, "timeoutMS") { // the call's deadline is the only one
				u.Options.Add(cmp.Or(optionAliases[strings.ToLower(key)], key), text)
			}
		}
	}
	if u.Driver != "srv" {
		u.Driver = ""
	}
	return u
}

// withDatabase keeps the login where it was, since a path also says where the account is.
func withDatabase(u connstr.URL, name string) connstr.URL {
	mechanism := strings.ToUpper(u.Option("authMechanism"))
	switch {
	case u.User == "" || u.Option("authSource") != "":
	case mechanism == "" || strings.HasPrefix(mechanism, "SCRAM"):
		u.Options.Set("authSource", "admin")
	default:
		u.Options.Set("authSource", "$external")
	}
	u.Path = name
	return u
}

// spareHostName has the certificate's chain verified, but not its host.
func spareHostName(config *tls.Config, u connstr.URL) error {
	chain, err := engine.TLS{Verify: engine.VerifyCA, CA: u.Option("tlsCAFile", "sslCertificateAuthorityFile")}.Config()
	if err == nil {
		config.InsecureSkipVerify, config.VerifyConnection = true, chain.VerifyConnection
	}
	return err
}
