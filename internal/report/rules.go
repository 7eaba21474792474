package report

import (
	"fmt"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
)

type ruleJSON struct {
	ID       string           `json:"id"`
	Family   string           `json:"family"`
	Severity finding.Severity `json:"severity"`
	Summary  string           `json:"summary"`
	Doc      string           `json:"doc"`
	Bad      string           `json:"bad"`
	Good     string           `json:"good"`
}

// Rules prints a list of rules or, if there is just one, all about it. As Markdown it is the reference page.
func (p Printer) Rules(families []rule.Family) error {
	if p.Format == Markdown {
		_, err := fmt.Fprint(p.Out, reference(families))
		return err
	}
	var all []ruleJSON
	for _, family := range families {
		for _, r := range family.Rules {
			all = append(all, ruleJSON{r.ID, family.Name, r.Severity, r.Summary(), r.Doc, r.Bad, r.Good})
		}
	}
	return p.print(map[string][]ruleJSON{"rules": all}, func(out *page) {
		if len(all) == 1 {
			out.rule(all[0])
			return
		}
		for _, family := range families {
			out.gap()
			out.put(strong, family.Name).end()
			for _, r := range family.Rules {
				out.cell(2, plain, r.ID).cell(36, faint, string(r.Severity)).cell(45, plain, r.Summary()).end()
			}
		}
	})
}

func (p *page) rule(r ruleJSON) {
	p.put(strong, r.ID).cell(0, faint, string(r.Severity)).end()
	p.gap()
	p.block(0, r.Doc)
	for _, example := range [][2]string{{"Bad:", r.Bad}, {"Good:", r.Good}} {
		p.gap()
		p.put(strong, example[0]).end()
		p.block(4, shortened(example[1]))
	}
}

// block prints text that has its own lines and tabs.
func (p *page) block(indent int, text string) {
	for line := range strings.Lines(strings.Trim(text, "\n")) {
		p.cell(indent, plain, expandTabs(strings.TrimRight(line, "\r\n"))).end()
	}
}

// shortened cuts the lines of an example that only has to be large, and shows a byte order mark.
func shortened(example string) string {
	const maxLine, maxLines = 160, 80
	lines := strings.Split(strings.Trim(example, "\n"), "\n")
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], "…")
	}
	for i, line := range lines {
		if len(line) > maxLine {
			line = strings.ToValidUTF8(line[:maxLine], "") + "…"
		}
		lines[i] = Escape(expandTabs(line))
	}
	return strings.Join(lines, "\n")
}

func reference(families []rule.Family) string {
	var out strings.Builder
	out.WriteString("# Rules\n\n<!-- Written by `ngxproof rules --format markdown`. Edit the rule, not this page. -->\n\n" +
		"The severity is the highest that a rule gives. In an example of several files, `-- name --` starts each.\n" +
		"For a rule about a change, the good example is the repository before it.\n")
	for _, family := range families {
		fmt.Fprintf(&out, "\n## %s\n", family.Name)
		for _, r := range family.Rules {
			fmt.Fprintf(&out, "\n### %s\n\n*%s*. %s\n", r.ID, r.Severity, markdownText.Replace(r.Doc))
			fmt.Fprintf(&out, "\n<details><summary>Examples</summary>\n\nBad:\n\n```\n%s\n```\n\nGood:\n\n```\n%s\n```\n\n</details>\n", shortened(r.Bad), shortened(r.Good))
		}
	}
	return out.String()
}

var markdownText = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "$", `\$`, "~", `\~`, "[", `\[`, "\n#", "\n\\#")
