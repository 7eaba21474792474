package configmaps

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

const guarded = "server { listen 8080; auth_basic staff; auth_basic_user_file /etc/nginx/conf.d/users; }\n  users: ''"

var unmountedFile = &rule.Rule{
	ID:       "unmounted-file",
	Severity: finding.Error,
	Doc: `The config names a certificate, a key or a password file that the container does not have.

Without a certificate or key nginx exits at start; without a password file it refuses every login. It is
an error only where a ConfigMap or a Secret is mounted at that folder and has other names, as when a TLS
Secret has tls.crt and the config says server.crt.

Use the path at which the file is mounted.`,
	Bad:  configMap(edited(guarded, "conf.d/users", "conf.d/htpasswd")) + pod(""),
	Good: configMap(guarded) + pod(""),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		if in.Pod == nil && in.Service == nil {
			return
		}
		folders := map[string]bool{}
		for _, f := range filesOf(in) {
			fact := in.Container.Exists(f.path)
			if fact.Answer != container.No || folders[path.Dir(f.path)] {
				continue
			}
			folders[path.Dir(f.path)] = true
			outcome := "nginx exits at start"
			if f.Name == "auth_basic_user_file" {
				outcome = "every login is refused"
			}
			if m := fact.Mount; m != nil && len(m.Files) > 0 {
				p.Report(f.Pos, "%s names %s, but the mount at %s (%s) has only %s, so %s", f.Name, f.path, m.At.Text, m.At.Pos, listed(slices.Sorted(maps.Keys(m.Files))), outcome).
					Fix("use the name of the mounted file").As(errorIf(in.Pod != nil && len(p.Gaps) == 0))
			} else {
				p.Report(f.Pos, "%s names %s, which is neither in the image nor mounted, so %s", f.Name, f.path, outcome).
					Fix("mount it there, or use the path at which it is mounted").As(finding.Warning)
			}
		}
	},
}

// A namedFile is one that a directive makes nginx read.
type namedFile struct {
	*syntax.Directive
	path string
}

func filesOf(in *dialect.Instance) []namedFile {
	var files []namedFile
	walk(in.Config.Directives, func(d *syntax.Directive, _ []*syntax.Directive) {
		switch strings.TrimPrefix(strings.TrimPrefix(d.Name, "proxy_"), "grpc_") {
		case "ssl_certificate", "ssl_certificate_key", "ssl_dhparam", "ssl_client_certificate", "ssl_password_file", "auth_basic_user_file":
			if len(d.Args) != 1 || d.Args[0] == "" || strings.ContainsAny(d.Args[0], "$:") {
				return
			}
			name := path.Clean(d.Args[0])
			if !path.IsAbs(name) {
				name = path.Join("/", in.Config.Files.Dir, name)
			}
			files = append(files, namedFile{d, name})
		}
	})
	return files
}

var unreadableMount = &rule.Rule{
	ID:       "unreadable-mount",
	Severity: finding.Error,
	Doc: `The defaultMode of a volume keeps nginx from reading its files.

They belong to root. A master that is not root cannot read its config or its key, and a password file is
read by a worker, which hardly ever is root.

Let others read them, or set fsGroup, which gives the pod's group the right to.`,
	Bad:  configMap(guarded) + edited(pod(""), "{name: web}}", "{name: web, defaultMode: 0400}}"),
	Good: configMap(guarded) + edited(pod(""), "{name: web}}", "{name: web, defaultMode: 0444}}"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		if in.Pod == nil || in.Pod.Spec.Get("securityContext", "fsGroup") != nil {
			return
		}
		for _, volume := range in.Pod.Spec.Get("volumes").Items() {
			mode, hasOwnModes := workload.DefaultMode(volume), false
			volume.Walk(func(n *kube.Node) { hasOwnModes = hasOwnModes || n.Key == "mode" })
			if bits, ok := mode.Int(); ok && bits&0o004 == 0 && !hasOwnModes {
				if name, reader := readFrom(in, volume.Get("name").String()); name != "" {
					// Whether the group may read is moot unless that is root's, as it is for a user that the image does not list.
					p.Report(mode.Pos, "defaultMode %#o lets only root read %s, but nginx reads it as %s and gets \"Permission denied\"", bits, name, reader).
						Fix("set fsGroup in the pod's securityContext, or use the mode 0444").As(errorIf(bits&0o040 == 0 && !assignsUser(p, in)))
				}
			}
		}
	},
}

// readFrom gives a file of a volume that nginx reads without being root, and who it then is.
func readFrom(in *dialect.Instance, volume string) (name, reader string) {
	isIn := func(m *container.Mount) bool { return m != nil && m.Volume == volume }
	notRoot := in.Container.Root == container.No
	for _, f := range filesOf(in) {
		switch {
		case !isIn(in.Container.Exists(f.path).Mount):
		case notRoot:
			return f.path, "the user " + in.Container.User.Text
		case f.Name == "auth_basic_user_file" && !workersAreRoot(in) && !in.Config.Fragment:
			return f.path, "a worker"
		}
	}
	for _, input := range in.Container.Inputs {
		if notRoot && input.Live && isIn(input.Mount) {
			return input.Path, "the user " + in.Container.User.Text
		}
	}
	return "", ""
}

const portTemplate = "server { listen ${WEB_PORT}; }"

var serviceLinkVariable = &rule.Rule{
	ID:       "service-link-variable",
	Severity: finding.Error,
	Doc: `A template takes its port from a variable that only a Service sets, and that is not a number.

For a Service "web", the kubelet gives every pod of the namespace WEB_PORT=tcp://10.0.0.1:80.

Set the variable in the container's env, or use WEB_SERVICE_PORT.`,
	Bad:  templated(""),
	Good: templated("      env: [{name: WEB_PORT, value: \"8080\"}]\n"),
	Tree: func(p *rule.Pass, in *dialect.Instance) {
		if in.Pod == nil || in.Container.Spec.UnseenEnv != (source.Pos{}) {
			return
		}
		for _, v := range in.Container.Spec.Env {
			if !v.Unknown || v.Text != workload.AddressLink {
				continue
			}
			use := regexp.MustCompile(`(?m)^[^#\n]*(?:\blisten\s+|:)\$\{?` + regexp.QuoteMeta(v.Name) + `\b`)
			for _, input := range in.Container.Inputs {
				if found := use.FindStringIndex(input.File.Data); found != nil && !input.Live {
					p.Report(input.File.Locate(1+strings.Count(input.File.Data[:found[1]], "\n"), 0),
						"%s is used as a port, but only the Service at %s sets it, to a URL such as tcp://10.0.0.1:80, so nginx exits at start", v.Name, v.Pos).
						Fix("set %s in the container's env", v.Name)
				}
			}
		}
	},
}

func templated(lines string) string {
	return edited(configMap(portTemplate), "default.conf", "default.conf.template") + edited(pod(lines), "conf.d", "templates") + service("web", "{port: 8080}")
}
