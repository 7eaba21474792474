package credential

import (
	"strings"
	"testing"
)

func TestJudge(t *testing.T) {
	for grade, values := range map[Grade][]string{
		None:   {"", "true", "${X}", "$(X)", "<path:a#b>", "vault:a#b", "ENC[AES256_GCM,data:x]", "/run/secrets/db", "{{ .Values.x }}", "ref+vault://a"},
		Dummy:  {"changeme", "CHANGE_ME", "your-password-here", "admin", "Password123", "my-secret-pw", "xxxxxxxx", "123456"},
		Hashed: {"$2y$05$abcdefghijklmnopqrstuv", "ann:{SHA}abcdefgh"},
		Chosen: {"hunter2", "tangerine-viaduct-41", "correct horse battery"},
		Random: {"q8Zt4Yk1v0cXe7Lm", "9f2c41d07be35a68c1f4"},
	} {
		for _, value := range values {
			if got := Judge(value); got != grade {
				t.Errorf("%q: got %d, want %d", value, got, grade)
			}
		}
	}
}

func TestRoleOf(t *testing.T) {
	for role, names := range map[Role][]string{
		Private:   {"DB_PASSWORD", "PGPASSWORD", "smtpPass", "X-Api-Key", "AWS_SECRET_ACCESS_KEY", "SECRET_KEY_BASE", "client_secret", "password.txt"},
		Ambiguous: {"TLS_SECRET", "tls.key", "auth"},
		Public:    {"PASSWORD_FILE", "ALLOW_EMPTY_PASSWORD", "existingSecret", "AWS_ACCESS_KEY_ID", "TOKEN_TTL", "PUBLIC_KEY", "username"},
		Unnamed:   {"proxy_pass", "compass", "", "replicas"},
	} {
		for _, name := range names {
			if got := RoleOf(name); got != role {
				t.Errorf("%q: got %d, want %d", name, got, role)
			}
		}
	}
}

func TestScanGivesTheValueAndItsLine(t *testing.T) {
	for _, tc := range []struct{ name, line, want string }{
		{"YAML", `  password: "viaduct-41" # the database`, "viaduct-41"},
		{"a short name", `pw: viaduct-41`, "viaduct-41"},
		{"a connection string", `Server=db;Password=viaduct-41;Port=1`, "viaduct-41"},
		{"a parameter of a URL", `signin: "https://sso.example/start?client_secret=viaduct-41"`, "viaduct-41"},
		{"a URL with no user", `redis://:viaduct-41@cache`, "viaduct-41"},
		{"a line from Windows", "TOKEN=viaduct-41\r", "viaduct-41"},
		{"nginx", `proxy_set_header Authorization "Bearer viaduct-41";`, "viaduct-41"},
		{"a comment", `# password: viaduct-41`, ""},
		{"code", `password = os.environ["X"]`, ""},
		{"a field of an object", `token = response.token`, ""},
		{"a shell variable", `PASSWORD="$1"`, ""},
		{"prose", `password: must be long`, ""},
		{"a key's header alone", `grep -- "-----BEGIN PRIVATE KEY-----" a.pem`, ""},
	} {
		var got []string
		for _, m := range Scan("first\n" + tc.line + "\n") {
			if got = append(got, m.Value); m.Line != 2 {
				t.Errorf("%s: line %d", tc.name, m.Line)
			}
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func FuzzMatchesAreInTheText(f *testing.F) {
	f.Add("DB_PASSWORD", "a://b:viaduct@c\nset $token 'x1y2z3';\n-----BEGIN PRIVATE KEY-----")
	f.Fuzz(func(t *testing.T, name, text string) {
		for _, m := range In(name, text) {
			if m.Value == "" || !strings.Contains(text, m.Value) || m.Line < 1 || m.Line > strings.Count(text, "\n")+1 {
				t.Errorf("%+v", m)
			}
		}
	})
}
