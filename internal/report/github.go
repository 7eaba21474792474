package report

import (
	"fmt"
	"path"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/finding"
)

var (
	// commandText and commandProperty keep a user's text from ending a workflow command or starting one.
	commandText     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// annotate prints findings as the workflow commands of GitHub Actions, and then a summary as a notice.
func (p Printer) annotate(findings []check.Finding, summary func(*page)) error {
	var out strings.Builder
	hide := p.Secrets.Func()
	for _, same := range check.Group(findings) {
		f := same[0]
		command := string(f.Severity)
		if f.Severity == finding.Info {
			command = "notice"
		}
		fmt.Fprintf(&out, "::%s file=%s,line=%d,", command, commandProperty.Replace(Escape(path.Join(p.Dir, f.File))), max(f.Line, 1))
		if f.Column > 0 {
			fmt.Fprintf(&out, "col=%d,", f.Column)
		}
		fmt.Fprintf(&out, "title=%s::%s\n", f.Rule, commandText.Replace(hide(explanation(same))))
	}
	text := &page{hide: hide}
	summary(text)
	fmt.Fprintf(&out, "::notice title=ngxproof::%s\n", commandText.Replace(strings.TrimSpace(text.text.String())))
	_, err := fmt.Fprint(p.Out, out.String())
	return err
}
