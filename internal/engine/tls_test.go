package engine

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// selfSigned returns a certificate, and the file that holds it.
func selfSigned(t *testing.T, key *rsa.PrivateKey, commonName string, altNames ...string) ([]byte, string) {
	t.Helper()
	template := &x509.Certificate{
		SerialNumber: big.NewInt(0x7abbccdd), Subject: pkix.Name{CommonName: commonName}, DNSNames: altNames,
		NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	return der, file
}

// shake connects to a server that offers only RSA key exchange.
func shake(t *testing.T, settings TLS, key *rsa.PrivateKey, der []byte) error {
	t.Helper()
	config, err := settings.Config()
	if err != nil {
		t.Fatal(err)
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		MaxVersion:   tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if socket, err := listener.Accept(); err == nil {
			_ = socket.(*tls.Conn).Handshake()
			_ = socket.Close()
		}
	}()
	socket, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	return tls.Client(socket, config).Handshake()
}

func TestOldFashionedCertificates(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	_, stranger := selfSigned(t, key, "stranger")
	for _, c := range []struct {
		host, commonName string
		altNames         []string
		accepted         bool
	}{
		{"db.test", "db.test", nil, true},
		{"10.1.1.1", "10.1.1.1", nil, true},
		{"db.test", "any", []string{"db.test"}, true},
		{"db.test", "other.test", nil, false},
		{"10.1.1.1", "db.test", nil, false},
		{"db.test", "db.test", []string{"other.test"}, false},
	} {
		der, file := selfSigned(t, key, c.commonName, c.altNames...)
		if err := shake(t, TLS{ServerName: c.host, CA: file}, key, der); (err == nil) != c.accepted {
			t.Errorf("%+v: %v", c, err)
		}
		if shake(t, TLS{ServerName: c.host, CA: stranger}, key, der) == nil {
			t.Errorf("%+v passed under another authority", c)
		}
	}

	// Go makes no negative serial, so the sign is set afterwards.
	der, _ := selfSigned(t, key, "SSL_Self_Signed_Fallback")
	der[bytes.Index(der, []byte{0x7a, 0xbb, 0xcc, 0xdd})] |= 0x80
	if err := shake(t, TLS{Verify: VerifyNothing}, key, der); err != nil {
		t.Errorf("with a negative serial: %v", err)
	}
}
