package kube

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ngxproof/ngxproof/internal/credential"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Credential is a password, a token or a private key in an object.
type Credential struct {
	credential.Match
	// Node is the field that holds it, and Name the key or the variable that it belongs to.
	Node *Node
	Name string
	Pos  source.Pos
}

// Credentials finds those in the keys of a Secret or a ConfigMap, and in any other object's environment
// variables, arguments, annotations and URLs. No output may show their fields.
func (o *Object) Credentials() []Credential {
	var all []Credential
	add := func(n *Node, name string, text source.Text, matches []credential.Match) {
		for _, m := range matches {
			if o.isNamedAfter(m.Value) {
				m.Grade = credential.Dummy
			}
			c := Credential{Match: m, Node: n, Name: name, Pos: n.Pos}
			if at := text.Locate(m.Line, 0); !o.IsSecret() && at.Line > 0 && strings.Contains(text.Data, "\n") {
				c.Pos = at
			}
			all = append(all, c)
		}
	}
	switch o.Kind() {
	case "CustomResourceDefinition", "SealedSecret":
	case "Secret", "ConfigMap":
		for _, e := range o.Entries() {
			if o.IsSecret() {
				add(e.Node, e.Node.Key, e.Text, e.secrets())
			} else {
				add(e.Node, e.Node.Key, e.Text, credential.In(e.Node.Key, e.Text.Data))
			}
		}
	default:
		o.Walk(func(parent *Node) {
			for _, n := range parent.Children {
				if !n.Is(String) && !n.Is(Int) {
					continue
				}
				if name := parent.Get("name"); n.Key == "value" && name != nil {
					add(n, name.Value, n.Text(), credential.In(name.Value, n.Value))
				} else if matches := inField(n); matches != nil {
					add(n, cmp.Or(n.Key, parent.Key), n.Text(), matches)
				}
			}
		})
	}
	return all
}

// isNamedAfter reports whether a value is a part of the object's name, which is no secret.
func (o *Object) isNamedAfter(value string) bool { return strings.Contains(o.Name(), value) }

// inField finds the credentials in a field that may be anything, such as the values of a HelmRelease.
func inField(n *Node) []credential.Match {
	found := credential.Scan(n.Value)
	if found == nil && strings.HasSuffix(n.Key, "assword") {
		found = credential.In(n.Key, n.Value)
		for i := range found {
			found[i].Guessed = true
		}
	}
	return found
}

// secrets finds the credentials in a key of a Secret, where less is needed to take a value for one.
func (e Entry) secrets() []credential.Match {
	name, value := e.Node.Key, strings.TrimSpace(e.Text.Data)
	switch {
	case e.Undecodable:
		value = e.Node.Value
	case name == ".dockerconfigjson" || name == ".dockercfg":
		return registryPasswords(value)
	}
	if credential.IsReference(e.Node.Value) && !strings.Contains(value, "\n") {
		return nil
	}
	found := credential.Scan(value)
	for i := range found {
		found[i].Guessed = false
	}
	role, first := credential.RoleOf(name), value[:strings.IndexByte(value+"\n", '\n')]
	m := credential.Match{What: "a credential", Value: value, Grade: credential.Judge(first), Line: 1, Guessed: role == credential.Unnamed}
	switch {
	case len(found) > 0 || role == credential.Public || m.Grade == credential.None:
		return found
	case m.Grade == credential.Hashed:
		m.What, m.Guessed = "a password's hash", false
	case !utf8.ValidString(value):
		m.Grade = credential.Random
	case first != value || strings.Contains(value, "://") || strings.HasPrefix(value, "{") || strings.HasPrefix(value, "ssh-"):
		return nil
	case name == "tls.key" || name == "ssh-privatekey":
		m.Grade = credential.Dummy // It is no PEM, so it opens nothing.
	case role == credential.Unnamed && m.Grade != credential.Random && (m.Grade == credential.Dummy || len(value) < minUnnamed || strings.ContainsAny(value, " ,:")):
		return nil
	}
	return []credential.Match{m}
}

// minUnnamed is the length from which a value that nothing explains, in a Secret, is not taken for a setting.
const minUnnamed = 16

// registryPasswords reads a Docker config, in its present form or the one without "auths".
func registryPasswords(text string) []credential.Match {
	type logins map[string]struct{ Password, Auth, IdentityToken string }
	var config struct{ Auths logins }
	if json.Unmarshal([]byte(text), &config) != nil || config.Auths == nil && json.Unmarshal([]byte(text), &config.Auths) != nil {
		return credential.Scan(text)
	}
	var found []credential.Match
	for _, registry := range slices.Sorted(maps.Keys(config.Auths)) {
		login := config.Auths[registry]
		basic, _ := credential.Authorization("Basic " + login.Auth)
		for _, m := range []credential.Match{{Value: login.Password, Grade: credential.Judge(login.Password)}, {Value: login.IdentityToken, Grade: credential.Judge(login.IdentityToken)}, basic} {
			if m.What, m.Line = "a registry's password", 1; m.Grade != credential.None {
				found = append(found, m)
			}
		}
	}
	return found
}

// SecretValues gives the strings that no output may hold, longest first: each credential as it is and in
// base64, and each line of a private key. It leaves out words such as "admin" and "password", whose
// removal from all text would give them away, so a field of a Secret must be hidden by its place as well.
func (s *Set) SecretValues() []string {
	var values []string
	for _, o := range s.All() {
		for _, c := range o.Credentials() {
			if o.IsSecret() && o.Get("data", c.Name) == c.Node {
				values = append(values, c.Node.Value)
			}
			if o.isNamedAfter(c.Value) {
				continue
			}
			for line := range strings.Lines(c.Value) {
				if line = strings.TrimSpace(line); !strings.HasPrefix(line, "-----") {
					values = append(values, line)
				}
			}
			if !credential.IsCommon(c.Value) {
				values = append(values, base64.StdEncoding.EncodeToString([]byte(c.Value)))
			}
		}
	}
	values = slices.DeleteFunc(values, credential.IsCommon)
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(values)
}
