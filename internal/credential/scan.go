package credential

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/strs"
)

// A Match is a credential in a text.
type Match struct {
	// What describes it without giving it away, as in "a private key".
	What  string
	Value string
	Grade Grade
	// Line counts from 1.
	Line int
	// Guessed says that only a name in free text, or an ambiguous one, points to it.
	Guessed bool
}

// PrivateKey is the [Match.What] of a key in PEM.
const PrivateKey = "a private key"

var (
	urlPassword = lazy(`[a-z][a-z0-9+.-]*://[^\s:/@"']*:([^\s/@"']+)@`)
	parameter   = lazy(`[?&]([\w.-]+)=([\w.~%+-]+)`)
	// issued holds the tokens that their issuers mark with a prefix.
	issued = lazy(`\b(gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{50,}|glpat-[\w-]{20,}|xox[abprs]-\d[\w-]{20,}|[sr]k_live_\w{20,}|npm_[A-Za-z0-9]{36}|` +
		`SG\.[\w-]{22}\.[\w-]{43}|hvs\.[\w-]{24,}|dop_v1_[0-9a-f]{64}|AGE-SECRET-KEY-1[0-9A-Z]{58}|hooks\.slack\.com/services/T\w+/B\w+/\w{20,})`)
	issuedPrefixes = []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "k_live_", "npm_", "SG.", "hvs.", "dop_v1_", "AGE-SECRET", "hooks.slack"}
	scheme         = lazy(`(?i)\b(Bearer|Basic|Token) +([\w.~+/=-]+)(?:["';)]|\s*$)`)
	assignment     = lazy(`([A-Za-z_][\w.-]*)["']?\s*(?:=>|[:=])\s*(?:"([^"]*)"|'([^']*)'|([^\s"';&,]+)\s*(?:$|[;&,"']|\s#|\s\w+=))`)
	// directive holds the nginx directives that give a name a value, or compare it with one.
	directive = lazy(`(?:_set_header|_param|\bset|\bif) +\(?\$?([\w-]+) +(?:!?= +)?["']?([^\s"';$)]+)["']? *[;)]`)
	code      = lazy(`[(){}\[\]$]|^[|>&*!]|^[a-z_]+(\.\w+)+$`)
	keyBody   = lazy(`[A-Za-z0-9+/]{60}`)
)

// In finds the credentials in a value that has a name, such as that of an environment variable.
func In(name, value string) []Match {
	found := Scan(value)
	value = strings.TrimSpace(value)
	role := RoleOf(name)
	if len(found) > 0 || role < Ambiguous || strings.Contains(value, "\n") || strings.Contains(value, "://") {
		return found
	}
	if m, ok := Authorization(value); ok {
		return []Match{m}
	}
	grade := Judge(value)
	if grade == None || role == Ambiguous && grade != Random && grade != Hashed || strings.Trim(value, "0123456789") == "" && len(value) < minLength {
		return nil
	}
	return []Match{{What: "a credential", Value: value, Grade: grade, Line: 1, Guessed: role == Ambiguous}}
}

// Scan finds the credentials in a text of any format.
func Scan(text string) []Match {
	var found []Match
	for number, rest := 1, text; rest != ""; number++ {
		line, after, _ := strings.Cut(rest, "\n")
		matches := scanLine(strings.TrimSpace(line))
		if key, ok := privateKey(line, rest); ok {
			matches = []Match{key}
		}
		for _, m := range matches {
			m.Line = number
			found = append(found, m)
		}
		rest = after
	}
	return found
}

// maxKey bounds the search for the end of a key. One of RSA with 16,384 bits is shorter.
const maxKey = 16 << 10

// privateKey reads a key that starts on a line, which is the first of rest.
func privateKey(line, rest string) (Match, bool) {
	begin := strings.Index(line, "-----BEGIN ")
	if begin < 0 || !strings.Contains(line[begin:], "PRIVATE KEY") {
		return Match{}, false
	}
	body, _, ended := strings.Cut(rest[begin:min(len(rest), begin+maxKey)], "-----END ")
	m := Match{What: PrivateKey, Value: body, Grade: Random}
	if strings.Contains(body, "ENCRYPTED") {
		m.Grade = Hashed
	}
	return m, ended && keyBody().MatchString(body)
}

func scanLine(line string) []Match {
	var found []Match
	add := func(what, value string, guessed bool) {
		seen := slices.ContainsFunc(found, func(m Match) bool { return strings.Contains(value, m.Value) })
		if grade := Judge(value); grade != None && !seen {
			found = append(found, Match{What: what, Value: value, Grade: grade, Guessed: guessed})
		}
	}
	if strs.ContainsAny(line, issuedPrefixes...) {
		for _, token := range issued().FindAllString(line, maxPerLine) {
			add("an access token", token, false)
		}
	}
	if strings.Contains(line, "://") && strings.Contains(line, "@") {
		for _, m := range urlPassword().FindAllStringSubmatch(line, maxPerLine) {
			if !strings.ContainsAny(m[1], "${<") && !strings.HasPrefix(m[1], "%s") {
				add("a password in a URL", m[1], false)
			}
		}
	}
	lower := strings.ToLower(line)
	if strings.Contains(lower, "authorization") {
		if m, ok := Authorization(line); ok && len(found) == 0 {
			found = append(found, m)
		}
	}
	if !strs.ContainsAny(lower, "pass", "pw", "secret", "token", "key", "auth") ||
		strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") {
		return found
	}
	for _, m := range directive().FindAllStringSubmatch(line, maxPerLine) {
		if role := RoleOf(m[1]); role == Private && !IsCommon(m[2]) || role == Ambiguous && looksRandom(m[2]) {
			add("a value for "+m[1], m[2], role == Ambiguous || strings.HasPrefix(m[0], "set") && !looksRandom(m[2]))
		}
	}
	for _, m := range parameter().FindAllStringSubmatch(line, maxPerLine) {
		if RoleOf(m[1]) == Private {
			add("a value for "+m[1], m[2], true)
		}
	}
	if word, ok := strings.CutPrefix(line, "secure_link_secret "); ok {
		add("the secret of secure_link", strings.Trim(word, ` "';`), false)
	}
	for _, m := range assignment().FindAllStringSubmatch(line, maxPerLine) {
		value := m[2] + m[3] + m[4]
		if role := RoleOf(m[1]); (role == Private || role == Ambiguous && looksRandom(value)) && !code().MatchString(m[4]) && !strings.ContainsAny(value, " \t") && !strings.Contains(value, "://") {
			add("a value for "+m[1], value, true)
		}
	}
	return found
}

// maxPerLine bounds the matches of one pattern on a line, which may be a whole minified file.
const maxPerLine = 64

// Authorization reads the credential in the value of an Authorization header, such as "Bearer abc".
func Authorization(value string) (Match, bool) {
	parts := scheme().FindStringSubmatch(value)
	if parts == nil {
		return Match{}, false
	}
	m := Match{What: "a bearer token", Value: parts[2], Grade: Judge(parts[2]), Line: 1}
	if strings.EqualFold(parts[1], "Basic") {
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(m.Value, "="))
		_, password, ok := strings.Cut(string(decoded), ":")
		if m.What, m.Grade = "a password for Basic authentication", Judge(password); err != nil || !ok {
			m.Grade = None
		}
	}
	return m, m.Grade != None
}
