package behaviour

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

var invalidJSONLog = &rule.Rule{
	ID:       "invalid-json-log",
	Severity: finding.Error,
	Doc: `A log format looks like JSON, and writes lines that no JSON parser reads.

Without "escape=json", a quote in a header is written as \x22. A value with no quotes around it must
always be one number, and $upstream_response_time and its like can be empty, "-" or a list.

Add "escape=json", put quotes around such values, and check the commas.`,
	Bad:  `log_format json '{"status":$status,"agent":"$http_user_agent"}';` + "\nserver { access_log /dev/stdout json; }",
	Good: `log_format json escape=json '{"status":$status,"agent":"$http_user_agent"}';` + "\nserver { access_log /dev/stdout json; }",
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		used := map[string]bool{}
		var formats []*syntax.Directive
		for d := range syntax.Walk(in.Config.Directives) {
			if d.Name == "access_log" && len(d.Args) > 1 {
				used[d.Args[1]] = true
			} else if d.Name == "log_format" && len(d.Args) > 1 && !d.Recovered {
				formats = append(formats, d)
			}
		}
		for _, d := range formats {
			if fault := readLogFormat(d).fault(); fault.what != "" {
				r := pass.Report(d.Pos, "log_format %s does not write valid JSON: %s", d.Args[0], fault.what).Fix("%s", fault.fix)
				if !used[d.Args[0]] || fault.unlikely {
					r.As(finding.Warning)
				}
			}
		}
	},
}

// A logFormat is a log_format, split at its variables.
type logFormat struct {
	escape string
	pieces []arg.Piece
}

// A logFault is why a format is not JSON. An unlikely one needs a value that we do not know to occur.
type logFault struct {
	what, fix string
	unlikely  bool
}

// readLogFormat gives a format with no pieces unless it is meant to be JSON.
func readLogFormat(d *syntax.Directive) logFormat {
	f, words := logFormat{escape: "default"}, d.Args[1:]
	if escape, ok := strings.CutPrefix(words[0], "escape="); ok {
		f.escape, words = escape, words[1:]
	}
	if text := strings.TrimSpace(strings.Join(words, "")); strings.HasPrefix(text, "{") && strings.Contains(text, `"`) && strings.Contains(text, ":") {
		f.pieces, _ = arg.ParseTemplate(text) // Validation reports a text that cannot be split.
	}
	return f
}

// alwaysNumbers are the variables that hold one number for every request.
var alwaysNumbers = []string{
	"status", "bytes_sent", "body_bytes_sent", "bytes_received", "request_length", "request_time", "session_time", "msec", "connection",
	"connection_requests", "connection_time", "pid", "server_port", "remote_port", "connections_active", "connections_reading",
	"connections_writing", "connections_waiting",
}

func (f logFormat) fault() logFault {
	if f.pieces == nil {
		return logFault{}
	}
	var line strings.Builder
	var quoted, bare []string
	inString := false
	for _, piece := range f.pieces {
		name := strings.ToLower(piece.Variable)
		_, builtin := catalog.LookupVariable(name)
		switch {
		case piece.Text != "":
			line.WriteString(piece.Text)
			inString = inString != endsInQuotes(piece.Text)
			continue
		case inString && isFromClient(name):
			quoted = append(quoted, "$"+name)
		case !inString && builtin && !slices.Contains(alwaysNumbers, name):
			bare = append(bare, "$"+name)
		case !inString && !builtin && !strings.HasSuffix(strings.TrimSpace(line.String()), ":"):
			return logFault{} // It may hold any part of the line.
		}
		line.WriteString("1")
	}
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(line.String()), new(json.RawMessage))); ok {
		return logFault{what: bad.Error() + after(line.String()[:bad.Offset]), fix: "check the commas, colons, quotes and braces there"}
	}
	return f.valueFault(quoted, bare)
}

func (f logFormat) valueFault(quoted, bare []string) logFault {
	switch {
	case bare != nil:
		return logFault{
			what: fmt.Sprintf("%s %s no quotes, and can be empty or other than one number", list(bare), plural(bare, "has", "have")),
			fix:  "put quotes around " + plural(bare, "it", "them"), unlikely: slices.Equal(bare, []string{"$request_body"}),
		}
	case quoted != nil && f.escape == "none":
		return logFault{what: fmt.Sprintf("with escape=none, a quote in %s ends the string", list(quoted)), fix: `write "escape=json"`}
	case quoted != nil && f.escape != "json":
		return logFault{
			what: fmt.Sprintf(`without escape=json, a quote or a letter outside ASCII in %s is written as \x22 or the like`, list(quoted)),
			fix:  `write "escape=json" after the format's name`,
		}
	}
	return logFault{}
}

// endsInQuotes reports whether a text has an odd number of quotes that are not escaped.
func endsInQuotes(text string) bool {
	return strings.Count(strings.NewReplacer(`\\`, "", `\"`, "").Replace(text), `"`)%2 == 1
}

// after names the last key in the start of a line of JSON.
func after(start string) string {
	before, _, ok := strings.Cut(start[max(0, strings.LastIndex(start[:max(0, strings.LastIndex(start, `":`))], `"`)):], `":`)
	if !ok {
		return ""
	}
	return " after the key " + before + `"`
}

// isFromClient reports whether a client can put any byte in a variable.
func isFromClient(name string) bool {
	return slices.Contains([]string{"request", "request_uri", "uri", "document_uri", "args", "query_string", "remote_user", "request_body"}, name) ||
		strings.HasPrefix(name, "http_") || strings.HasPrefix(name, "cookie_") || strings.HasPrefix(name, "arg_")
}
