package report

import (
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Check prints the result of a check.
func (p Printer) Check(r *check.Report) error {
	return p.print(r, func(out *page) {
		out.findings(r.Findings)
		checked := 0
		for _, t := range r.Targets {
			if t.Status != check.Skipped {
				checked++
			}
			if t.Status != check.Checked {
				out.put(unsure, string(t.Status)).cell(9, plain, t.Name).cell(0, faint, t.Reason).end()
			}
		}
		out.gap()
		out.putf(strong, "%s checked: %s.", count(checked, "target"), tally(r.Findings)).end()
	})
}

func tally(findings []check.Finding) string {
	var parts []string
	for _, severity := range []finding.Severity{finding.Error, finding.Warning} {
		if n := check.Count(findings, severity); n > 0 {
			parts = append(parts, count(n, string(severity)))
		}
	}
	if n := check.Count(findings, finding.Info); n > 0 {
		parts = append(parts, count(n, "note"))
	}
	if parts == nil {
		return "no findings"
	}
	return strings.Join(parts, ", ")
}

func (p *page) findings(findings []check.Finding) {
	styles := map[finding.Severity]style{finding.Error: bad, finding.Warning: unsure, finding.Info: faint}
	for _, f := range findings {
		p.put(strong, withColumn(f.Pos)+": ").put(styles[f.Severity], string(f.Severity)+": ").put(plain, f.Message).put(faint, " ["+f.Rule+"]").end()
		p.excerpt(f, styles[f.Severity])
		if f.Fix != "" {
			p.cell(2, plain, "fix: "+f.Fix).end()
		}
		p.end()
	}
}

func withColumn(pos source.Pos) string {
	if pos.Column == 0 {
		return pos.String()
	}
	return pos.String() + ":" + strconv.Itoa(pos.Column)
}

func (p *page) excerpt(f check.Finding, s style) {
	if strings.TrimSpace(f.Text) == "" {
		return
	}
	width := max(5, len(strconv.Itoa(f.Line)))
	if strings.TrimSpace(f.Previous) != "" {
		p.putf(faint, "%*d | ", width, f.Line-1).put(plain, expandTabs(f.Previous)).end()
	}
	p.putf(faint, "%*d | ", width, f.Line).put(plain, expandTabs(f.Text)).end()
	if f.Column > 0 {
		start, end := underlined(f.Text, f.Offset)
		indent, length := lipgloss.Width(Escape(expandTabs(f.Text[:start]))), lipgloss.Width(Escape(expandTabs(f.Text[start:end])))
		p.putf(faint, "%*s | ", width, "").put(plain, strings.Repeat(" ", indent)).put(s, strings.Repeat("^", max(1, length))).end()
	}
}

func expandTabs(line string) string { return strings.ReplaceAll(line, "\t", "    ") }

// underlined gives the part of a line that a fault at an offset is about: the word there or, at the
// ";" or "{" where nginx reports it, the directive that ends there.
func underlined(line string, at int) (start, end int) {
	rest := line[at:]
	switch {
	case strings.HasPrefix(rest, ";") || strings.HasPrefix(rest, "{"):
		directive := strings.TrimLeft(line[strings.LastIndexAny(line[:at], ";{}")+1:at], " \t")
		return at - len(directive), at + 1
	case strings.HasPrefix(rest, `"`) || strings.HasPrefix(rest, "'"):
		if n := strings.IndexByte(rest[1:], rest[0]); n >= 0 {
			return at, at + n + 2
		}
	}
	if n := strings.IndexAny(rest, " \t;"); n >= 0 {
		return at, at + n
	}
	return at, len(line)
}
