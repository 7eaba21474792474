package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/project"
	"github.com/ngxproof/ngxproof/internal/report"
)

// options holds the flags that every command takes, and what follows from them.
type options struct {
	format, nginx, nginxVersion string
	offline                     bool

	project project.Options
	printer report.Printer
}

func (o *options) register(flags *pflag.FlagSet) {
	flags.StringVar(&o.project.Target, "target", "", "work only on the targets whose name matches this `glob`")
	flags.StringVar(&o.format, "format", "text", "print the result as `text|json`")
	flags.StringVar(&o.nginx, "nginx", "", "the real nginx `file` to use, or none (default $NGXPROOF_NGINX, then PATH)")
	flags.StringVar(&o.nginxVersion, "nginx-version", "", "model nginx `X.Y.Z` (default "+catalog.Newest.String()+", the newest known)")
	flags.Bool("no-cache", false, "ignore the cache (nginx trees need none)")
	flags.BoolVar(&o.offline, "offline", false, "touch no network: git fetches nothing that a partial clone lacks")
	// These two are accepted only so that they can be refused with a reason.
	flags.StringArrayP("values", "f", nil, "")
	flags.StringArray("set", nil, "")
	flags.Lookup("values").Hidden, flags.Lookup("set").Hidden = true, true
}

func (o *options) resolve(flags *pflag.FlagSet, stdout io.Writer) (err error) {
	if flags.Changed("values") || flags.Changed("set") {
		return errors.New("-f and --set give values to a Helm chart, and charts are not supported yet")
	}
	if o.format != "text" && o.format != "json" {
		return fmt.Errorf("--format %q is not supported: use text or json", o.format)
	}
	o.printer = report.Printer{Out: stdout, JSON: o.format == "json", Colour: wantsColour(stdout)}
	o.project.Version = catalog.Newest
	if o.nginxVersion != "" {
		if o.project.Version, err = catalog.ParseVersion(o.nginxVersion); err != nil {
			return fmt.Errorf("--nginx-version: %w", err)
		}
	}
	return nil
}

func wantsColour(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
