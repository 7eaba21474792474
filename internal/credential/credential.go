// Package credential tells passwords, tokens and private keys from the text around them.
//
// It goes by the name that a value has and by the value's shape, and so it can be wrong both ways. It
// grades what it finds, so that a caller can hide all of it and raise an alarm only for the surest.
package credential

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// A Grade says how likely a value is to open something.
type Grade uint8

// The grades.
const (
	// None is no credential: nothing, a switch, a path, ciphertext, or a reference that is filled in later.
	None Grade = iota
	// Dummy is a value that nobody would keep, such as "changeme".
	Dummy
	// Hashed is a password's hash, which can be attacked but not used.
	Hashed
	// Chosen is any other text, and Random text that a machine has made.
	Chosen
	Random
)

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func set(words string) func(string) bool {
	all := sync.OnceValue(func() []string { return slices.Sorted(strings.FieldsSeq(words)) })
	return func(word string) bool {
		_, found := slices.BinarySearch(all(), word)
		return found
	}
}

var (
	reference = lazy(`\$\{.*\}|\$\(\w+\)|\{\{.*\}\}|^\$([A-Za-z_]\w*|\d)$|^<.*>$|<path:|^%\(?[\w.]+\)?[%s]$|^#\{.*\}#?$|^__\w+__$|^@\w+@$|^\$__\w+\{|^ENC[\[(]|^\$ANSIBLE_VAULT|` +
		`^\{cipher\}|^(>>)?vault:|^ref\+\w+://|^(op|sm|gcpsm|awssm|ssm|berglas|secretref|secret|env|file|keyvault|azurekeyvault)://|^(env|file|secretref|kms|akeyless|bao):|^os\.environ/|` +
		`^arn:aws|^projects/[^/]+/secrets/|@azurekeyvault|^@Microsoft\.KeyVault|^\$[\w.-]+:[\w.-]+$|^\$[a-z]+(\.\w+)+$|^-----BEGIN (AGE ENCRYPTED FILE|PGP MESSAGE)`)
	filePath = lazy(`^(\.{0,2}|~)(/[a-z0-9_.-]+)+/?$|^[\w./-]+\.(pem|key|crt|json|txt|ya?ml|p12|jks|conf)$`)
	hash     = lazy(`^([^:\s]+:)?(\$(1|2[abxy]?|5|6|y|apr1|argon2\w*|pbkdf2[\w-]*|scrypt)\$|\{S?SHA\d*\}|SCRAM-SHA-\d+\$|pbkdf2_sha\d+\$)`)
	marker   = lazy(`(?i)change[ _-]?(me|it|this)|replace[ _-]?(me|this|with)|place[ _-]?holder|^your|^(insert|enter|put|set)[ _-]|[ _-]here$|xxxx|\*\*\*|\.\.\.|redacted|example(key)?$|^(todo|tbd|fixme)\b`)

	isSwitch = set(`true false yes no on off null nil none ~ enabled disabled required optional auto`)
	// isCommon holds the words that examples make their passwords of.
	isCommon = set(`a abc abcd admin administrator api app bar baz client config database db default demo dev dummy empty example fake foo foobar
		grafana guest insecure key keycloak letmein local mariadb minio minioadmin mongo mongodb my mypass mypassword mysecret mysecretpassword
		mysql pass passwd password postgres postgresql pw pwd qwerty rabbitmq random redis root sample secret secure some string strong
		super supersecret test testing testpass testpassword token top topsecret unset user username value very`)
)

// IsReference reports whether a value is encrypted, or stands for one that a tool fills in.
func IsReference(value string) bool { return reference().MatchString(strings.TrimSpace(value)) }

// Judge grades a value that stands where a credential belongs.
func Judge(value string) Grade {
	value = strings.TrimSpace(value)
	switch {
	case value == "" || isSwitch(strings.ToLower(value)) || IsReference(value) || filePath().MatchString(value):
		return None
	case hash().MatchString(value):
		return Hashed
	case marker().MatchString(value) || IsCommon(value) || strings.Trim(value, value[:1]) == "":
		return Dummy
	case looksRandom(value):
		return Random
	}
	return Chosen
}

// minLength is the length below which a value is too short to be anyone's password.
const minLength = 5

// IsCommon reports whether a value is very short, or is made of words that any text about passwords has.
func IsCommon(value string) bool {
	if len(value) < minLength {
		return true
	}
	const counting = "01234567890"
	digits := strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return r
		}
		return -1
	}, value)
	return (len(digits) <= 1 || strings.Contains(counting, digits)) && !slices.ContainsFunc(words(value), func(w string) bool { return !isCommon(w) })
}

// looksRandom reports whether a long value changes between digits and the two cases more often than words do.
func looksRandom(value string) bool {
	const shortest, longestRun = 16, 4
	changes, last := 0, 0
	for _, r := range value {
		class := slices.IndexFunc([]*unicode.RangeTable{unicode.Lower, unicode.Upper, unicode.Digit}, func(t *unicode.RangeTable) bool { return unicode.Is(t, r) })
		if class >= 0 && class != last {
			changes, last = changes+1, class
		}
	}
	return len(value) >= shortest && changes*longestRun >= len(value) && !strings.ContainsAny(value, " \n")
}

// words splits a name at all that is not a letter, and at the humps of camel case. They are in lower case.
func words(name string) []string {
	var all []string
	for _, field := range strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) }) {
		start, afterLower := 0, false
		for i, r := range field {
			if afterLower && unicode.IsUpper(r) {
				all, start = append(all, strings.ToLower(field[start:i])), i
			}
			afterLower = unicode.IsLower(r)
		}
		all = append(all, strings.ToLower(field[start:]))
	}
	return all
}
