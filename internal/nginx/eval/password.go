package eval

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tg123/go-htpasswd"

	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
)

// credentials gives the user and password in an Authorization header.
func credentials(authorization string) (user, password string, ok bool) {
	const scheme = "basic "
	if len(authorization) < len(scheme) || !strings.EqualFold(authorization[:len(scheme)], scheme) {
		return "", "", false
	}
	encoded, _, _ := strings.Cut(strings.TrimLeft(authorization[len(scheme):], " "), "=")
	decoded, err := base64.RawStdEncoding.DecodeString(encoded)
	user, password, ok = strings.Cut(string(decoded), ":")
	return user, password, ok && err == nil && user != ""
}

// remoteUser gives the $remote_user of an Authorization header.
var remoteUser = &term.Func{
	Name: "remote_user",
	Eval: func(authorization string) string {
		if user, _, ok := credentials(authorization); ok {
			return user
		}
		return ""
	},
	Results: term.MustRegex(`^[^:]*\z`),
	Inverse: func(user string) (string, bool) { return BasicAuth(user + ":password"), true },
}

// BasicAuth gives the Authorization header of "name:password".
func BasicAuth(user string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user))
}

func (w *oneRequest) Password(m *model.Config, file, authorization term.Value, _ string) (bool, error) {
	header, _ := authorization.Const()
	user, password, ok := credentials(header)
	if !ok {
		return false, nil
	}
	written, ok := file.Const()
	if !ok {
		return false, notFixed(file)
	}
	var data []byte
	name, inTree := m.Tree.Files.Resolve(written)
	if inTree = inTree && m.Stat(written) == term.Regular; inTree {
		var err error
		if data, err = fs.ReadFile(m.Tree.Files.FS, name); err != nil {
			return false, err
		}
	}
	for line := range strings.Lines(string(data)) {
		if rest, found := strings.CutPrefix(line, user+":"); found && line[0] != '#' {
			return checkPassword(password, rest[:strings.IndexAny(rest+"\n", ":\r\n")])
		}
	}
	switch {
	case slices.Contains(w.given.Users, user+":"+password):
		return true, nil
	case inTree || w.given.Users != nil:
		return false, nil
	}
	return false, fmt.Errorf("the password file %s is not in the tree: name its users under given.users", written)
}

// checkPassword never puts the hash or the password in an error.
func checkPassword(password, hash string) (bool, error) {
	if plain, ok := strings.CutPrefix(hash, "{PLAIN}"); ok {
		return plain == password, nil
	}
	for _, parse := range []htpasswd.PasswdParser{htpasswd.AcceptMd5, htpasswd.AcceptSha, htpasswd.AcceptSsha, htpasswd.AcceptBcrypt, htpasswd.AcceptCryptSha} {
		if encoded, err := parse(hash); err == nil && encoded != nil && !tooCostly.Has(hash) {
			return encoded.MatchesPassword(password), nil
		}
	}
	return false, errors.New("the user's password is hashed in a way that is not modelled")
}

// tooCostly matches the hashes whose cost would let a password file stall the run.
var tooCostly = term.Pattern(`^\$2.?\$(1[5-9]|[2-9])|^\$[56]\$rounds=\d{7}`)
