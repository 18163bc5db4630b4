package policy

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

// A pseudonym is PseudonymPrefix and the first PseudonymDigits hexadecimal digits
// of SHA-256(secret, value as UTF-8 text). Most engines have that hash, and few
// have HMAC. The secret has a fixed length and most of the digest is cut off, so
// a pseudonym cannot be extended to that of a longer value.
const (
	PseudonymPrefix = "p_"
	PseudonymDigits = 24
)

// SecretName names the setting, table or function by which a session gets the
// secret. No statement or view may hold it.
const SecretName = "readgate_secret"

// MinKeyBytes is the length of the shortest key.
const MinKeyBytes = 32

// Key makes pseudonyms. It holds a secret derived from the operator's key, so
// that the key itself never leaves this process.
type Key string

// NewKey takes the text of the operator's key.
func NewKey(text string) (Key, error) {
	if len(text) < MinKeyBytes {
		return "", fmt.Errorf("the key has %d characters, and needs at least %d", len(text), MinKeyBytes)
	}
	derived := hmac.New(sha256.New, []byte(text))
	derived.Write([]byte("readgate pseudonyms"))
	return Key(hex.EncodeToString(derived.Sum(nil))), nil
}

// Secret returns the 64 hexadecimal digits that a database puts before a value.
func (k Key) Secret() string { return string(k) }

// String keeps the secret out of whatever prints a Key.
func (Key) String() string { return Mask }

// Pseudonym returns what a column that holds this text reads as.
func (k Key) Pseudonym(text string) string {
	digest := sha256.Sum256([]byte(k.Secret() + text))
	return PseudonymPrefix + hex.EncodeToString(digest[:])[:PseudonymDigits]
}

// IsPseudonym reports whether text has the form of one.
func IsPseudonym(text string) bool {
	digits, found := strings.CutPrefix(text, PseudonymPrefix)
	return found && len(digits) == PseudonymDigits && strings.Trim(digits, "0123456789abcdef") == ""
}

// CheckSecret refuses a text that holds [SecretName], in a name or in a string.
func (r *Rules) CheckSecret(text string) error {
	if r.Pseudonymizing() && strings.Contains(strings.ToLower(text), SecretName) {
		return Refuse("the name "+SecretName+" is reserved", "Write the query without it.")
	}
	return nil
}
