package credential

import (
	"slices"
	"strings"
)

// A Role is what a name says about its value.
type Role uint8

// The roles.
const (
	// Unnamed says nothing.
	Unnamed Role = iota
	// Public is a user name, a host, a certificate and the like.
	Public
	// Ambiguous is a "key" or a "secret", which may as well be the name of one.
	Ambiguous
	// Private is a password or a token.
	Private
)

var (
	// isAbout holds the words that make a name one about a credential, as in ALLOW_EMPTY_PASSWORD.
	isAbout     = set(`allow automount disable empty enable existing force generate has hide is max min num random require show skip use with`)
	isPassing   = set(`by fastcgi first grpc memcached multi proxy scgi second single two uwsgi`)
	isSecretKey = set(`account admin api app application auth crypto encrypt encryption hmac jwt licence license master private secret session shared signing ticket`)
	isShared    = set(`api app auth client consumer cookie csrf hmac jwt oauth session shared signing`)
	isAmbiguous = set(`auth authorization cookie credential credentials creds htpasswd key keys pat pepper pin psk salt secret secrets seed`)
	isPublic    = set(`account addr address algorithm bucket bundle ca cert certificate class crt database db dbname dhparam dir domain driver email
		enabled endpoint env environment file fingerprint format header host hostname hosts id issuer length level login method mode name namespace
		path pem policy port prefix project protocol provider pub public realm ref region role schema scheme scope scopes server size sslmode
		tenant timeout ttl type uri url user username version zone`)
)

// RoleOf reads the name of a variable, a key or a header, in any of the usual spellings.
func RoleOf(name string) Role {
	all := words(name)
	if n := len(all); n > 1 && slices.Contains([]string{"base", "value", "txt"}, all[n-1]) {
		all = all[:n-1] // SECRET_KEY_BASE, password.txt
	}
	if len(all) == 0 {
		return Unnamed
	}
	last, before := all[len(all)-1], ""
	if len(all) > 1 {
		before = all[len(all)-2]
	}
	switch {
	case isPublic(last) || slices.ContainsFunc(all[:len(all)-1], isAbout) || slices.Contains(all, "public"), last == "key" && (before == "site" || before == "publishable"):
		return Public
	case last == "pass" && isPassing(before):
		return Unnamed
	case last == "htpasswd":
		return Ambiguous
	case last == "pass", last == "pwd", last == "pw", last == "key" && (isSecretKey(before) || slices.Contains(all, "secret")), last == "secret" && isShared(before):
		return Private
	}
	for _, end := range []string{"password", "passwd", "passphrase", "token", "accountkey", "apikey", "secretkey", "privatekey", "clientsecret", "requirepass", "masterauth"} {
		if strings.HasSuffix(last, end) {
			return Private
		}
	}
	if isAmbiguous(last) {
		return Ambiguous
	}
	return Unnamed
}
