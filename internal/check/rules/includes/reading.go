package includes

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// Reading documents the rules that reading and validating a config report.
var Reading = rule.Family{Name: "nginx -t", Rules: slices.Concat(textRules, directiveRules)}

// inMain puts directives in the http block of a main file, beside which nothing can be missing.
func inMain(http string) string { return "events {}\nhttp {\n    " + http + "\n}" }

// textRules are those of the syntax package.
var textRules = []*rule.Rule{{
	ID:       syntax.RuleSyntax,
	Severity: finding.Error,
	Doc: `A ";", "{" or quote is missing or stray, so nginx does not start.

So is a block where none belongs, or none where one does. The finding is at the line that nginx names.

End each directive with ";", and put quotes around a value that holds ";", "{" or "}".`,
	Bad:  `server { listen 80 }`,
	Good: `server { listen 80; }`,
}, {
	ID:       syntax.RuleBraces,
	Severity: finding.Error,
	Doc: `A file has a "}" too many or too few, so nginx does not start.

Close each block in the file that opens it. The finding names the block that the indentation points to.`,
	Bad: `server {
    location / {
        return 204;
}`,
	Good: `server {
    location / {
        return 204;
    }
}`,
}, {
	ID:       syntax.RuleEncoding,
	Severity: finding.Error,
	Doc: `A file has a byte order mark, is in UTF-16, or has line ends that nginx does not know.

The bad example starts with the mark, which editors do not show.

Save the file as UTF-8 with no byte order mark, and with LF or CRLF line ends.`,
	Bad:  "\ufeffserver { listen 80; }",
	Good: "server { listen 80; }",
}, {
	ID:       syntax.RuleTemplate,
	Severity: finding.Error,
	Doc: `A file is a template of another tool, and nginx cannot read it as it is.

Check the file that the tool writes, or leave the template out in ngxproof.yaml.`,
	Bad:  `server { listen {{ port }}; }`,
	Good: `server { listen 80; }`,
}, {
	ID:       syntax.RuleLimit,
	Severity: finding.Error,
	Doc: `A config is past a limit of ngxproof, and was not checked.

The limits are 64 MiB for a file, 100 levels of blocks or includes, 5 million directives once includes
are in place, and 2,000 different unknown directives.

Split the file, or flatten the nesting.`,
	Bad:  "server {\n" + strings.Repeat(strings.Repeat("location / { ", 10)+"\n", 10) + strings.Repeat("}", 101),
	Good: `server { location / { } }`,
}, {
	ID:       syntax.RuleIncludeCycle,
	Severity: finding.Error,
	Doc: `A file includes itself, so nginx crashes as it reads it.

Narrow the glob, or move the file out of the folder that it includes.`,
	Bad:  "-- nginx.conf --\n" + inMain("include conf.d/*.conf;") + "\n-- conf.d/shop.conf --\ninclude conf.d/*.conf;",
	Good: "-- nginx.conf --\n" + inMain("include conf.d/*.conf;") + "\n-- conf.d/shop.conf --\nserver { }",
}, {
	ID:       syntax.RuleUnreadable,
	Severity: finding.Error,
	Doc: `An include names a folder, a device or a link out of the tree.

Name the files of a folder with a glob, and commit a file in place of a link that leaves the tree.`,
	Bad:  "-- nginx.conf --\n" + inMain("include conf.d;") + "\n-- conf.d/shop.conf --\nserver { }",
	Good: "-- nginx.conf --\n" + inMain("include conf.d/*.conf;") + "\n-- conf.d/shop.conf --\nserver { }",
}, {
	ID:       syntax.RuleMissingInclude,
	Severity: finding.Warning,
	Doc: `An include names a file that is not in the tree, so what it holds is unknown.

The target is checked only in part. If the file is not on the machine either, nginx does not start.

Commit the file, or correct its path.`,
	Bad:  "-- nginx.conf --\n" + inMain("include snippets/gzp.conf;") + "\n-- snippets/gzip.conf --\ngzip on;",
	Good: "-- nginx.conf --\n" + inMain("include snippets/gzip.conf;") + "\n-- snippets/gzip.conf --\ngzip on;",
}, {
	ID:       syntax.RuleUnfilled,
	Severity: finding.Warning,
	Doc: `A placeholder for envsubst has no value that ngxproof can see, so what depends on it is unknown.

Check the Dockerfile, Compose file or workload that sets it, or give it a value in ngxproof.yaml.`,
	Bad:  `server { listen ${PORT}; }`,
	Good: `server { listen 8080; }`,
}, {
	ID:       syntax.RuleAssumed,
	Severity: finding.Info,
	Doc: `An include was taken to mean files that are elsewhere in the tree.

With no sites-enabled, for one, every file in sites-available is taken to be enabled.

Commit the files, or links to them, where the include looks.`,
	Bad:  "-- nginx.conf --\n" + inMain("include sites-enabled/*;") + "\n-- sites-available/shop --\nserver { }",
	Good: "-- nginx.conf --\n" + inMain("include sites-enabled/*;") + "\n-- sites-enabled/shop --\nserver { }",
}}
