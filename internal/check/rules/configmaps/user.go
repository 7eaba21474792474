package configmaps

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
)

var droppedCapability = &rule.Rule{
	ID:       "dropped-capability",
	Severity: finding.Error,
	Doc: `nginx starts as root without CHOWN, SETUID or SETGID, so it cannot hand over to its workers.

A master that is root gives the temporary folders to the user of the "user" directive, and each worker
becomes that user. Without the capabilities the master or every worker exits.

Run an unprivileged image as a user that is not root, or add the three back.`,
	Bad:  configMap(site) + pod("      securityContext: {capabilities: {drop: [ALL]}}\n"),
	Good: configMap(site) + pod("      securityContext: {capabilities: {drop: [ALL], add: [CHOWN, SETUID, SETGID]}}\n"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		if in.Container == nil || in.Container.Root != container.Yes || workersAreRoot(in) || refusesRoot(in) != nil {
			return
		}
		var lacking []string
		var at *kube.Node
		for _, name := range []string{"CHOWN", "SETUID", "SETGID"} {
			if drop := dropOf(in, name); drop != nil {
				lacking, at = append(lacking, name), drop
			}
		}
		if at != nil {
			p.Report(at.Pos, "nginx starts as root, and dropping %s takes away %s: it cannot chown its temporary folders or switch its workers to their user, and exits", at.Value, listed(lacking)).
				Fix("add %s, or run an unprivileged image as another user", listed(lacking)).As(errorIf(!assignsUser(p, in) && len(in.Gaps()) == 0))
		}
	},
}

// capabilities gives the lists of those that are added and dropped.
func capabilities(in *dialect.Instance) (add, drop *kube.Node) {
	if in.Service != nil {
		return in.Service.Get("cap_add"), in.Service.Get("cap_drop")
	}
	both := in.PodContainer.Get("securityContext", "capabilities")
	return both.Get("add"), both.Get("drop")
}

func findCapability(list *kube.Node, name string) *kube.Node {
	for _, item := range list.Items() {
		if written := strings.TrimPrefix(strings.ToUpper(item.Value), "CAP_"); written == name || written == "ALL" {
			return item
		}
	}
	return nil
}

// dropOf gives the item that takes a capability away, or nil.
func dropOf(in *dialect.Instance, name string) *kube.Node {
	add, drop := capabilities(in)
	if findCapability(add, name) != nil || in.PodContainer.Get("securityContext", "privileged").True() || in.Service != nil && in.Service.Get("privileged").True() {
		return nil
	}
	return findCapability(drop, name)
}

// workersAreRoot reports whether a master that is root keeps that user for the work.
func workersAreRoot(in *dialect.Instance) bool {
	return slices.ContainsFunc(in.Config.Directives, func(d *syntax.Directive) bool {
		return len(d.Args) > 0 && (d.Name == "user" && d.Args[0] == "root" || d.Name == "master_process" && d.Args[0] == "off")
	})
}

func asUser(name string) string {
	example := configMap("user "+name+"; events {} http { "+site+" }") + pod("")
	return edited(edited(example, "conf.d}", "nginx.conf, subPath: default.conf}"), "1.28.0", "1.28.0-alpine")
}

// The users of the official images that a config could sensibly name.
const (
	alpineUsers = "nginx root nobody daemon bin mail ftp guest"
	debianUsers = "nginx root nobody daemon bin mail sys proxy backup www-data"
)

var unknownUser = &rule.Rule{
	ID:       "unknown-user",
	Severity: finding.Error,
	Doc: `The user directive names a user that the official image does not have, so nginx exits at start.

A config from Debian says www-data, which the Alpine images lack. A number is taken for a name too.

Write "user nginx;".`,
	Bad:  asUser("www-data"),
	Good: asUser("nginx"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		if in.Container == nil || in.Container.Root != container.Yes || !hasStockUsers(in) {
			return
		}
		image, users := in.Container.Spec.Image, debianUsers
		if strings.Contains(image.Text, "alpine") {
			users = alpineUsers
		}
		for _, d := range in.Config.Directives {
			if d.Name == "user" && len(d.Args) > 0 && !slices.Contains(strings.Fields(users), d.Args[0]) {
				p.Report(d.Pos, "the image %q (%s) has no user %q, so getpwnam() fails and nginx exits", image.Text, image.Pos, d.Args[0]).
					Fix("write \"user nginx;\", or add the user to the image").As(errorIf(!assignsUser(p, in)))
			}
		}
	},
}

// hasStockUsers reports whether a container is of the official image, and nothing can have added a user to it.
func hasStockUsers(in *dialect.Instance) bool {
	spec := in.Container.Spec
	name, _, _ := strings.Cut(strings.ReplaceAll(path.Base(spec.Image.Text), "@", ":"), ":")
	passwd := in.Container.Exists("/etc/passwd")
	return name == "nginx" && isKnownImage(in) && len(in.Gaps()) == 0 && passwd.Mount == nil && !hasOwnCommand(spec) && !addsStartScript(spec) &&
		!slices.ContainsFunc(spec.Layers, func(l container.Layer) bool {
			_, replaces := l.Files["/etc/passwd"]
			return replaces || strs.Mentions(l.Run, "user", "passwd", "install", "apk ", ".sh")
		})
}

// assignsUser reports whether the pod leaves its user open on OpenShift, which then picks one.
func assignsUser(p *rule.Pass, in *dialect.Instance) bool {
	return in.Pod != nil && in.Container.Spec.User.Text == "" && len(p.Objects.OfKind("Route"))+len(p.Objects.OfKind("DeploymentConfig")) > 0
}

// refusesRoot gives the runAsNonRoot that is in force, or nil.
func refusesRoot(in *dialect.Instance) *kube.Node {
	if in.Pod != nil {
		if field := workload.Security(in.Pod, in.PodContainer, "runAsNonRoot"); field.True() {
			return field
		}
	}
	return nil
}

var rootImage = &rule.Rule{
	ID:       "root-image-refused",
	Severity: finding.Error,
	Doc: `runAsNonRoot is set for an nginx that would run as root, so the kubelet refuses to start it.

Use an unprivileged image, or set runAsUser and give that user folders to write in.`,
	Bad:  configMap(site) + pod("      securityContext: {runAsNonRoot: true}\n"),
	Good: configMap(site) + edited(pod("      securityContext: {runAsNonRoot: true}\n"), "nginx:1.28.0", "nginxinc/nginx-unprivileged:1.28.0"),
	Tree: func(p *rule.Pass, in *dialect.Instance) {
		if field := refusesRoot(in); field != nil && in.Container.Root == container.Yes {
			p.Report(field.Pos, "runAsNonRoot is set, but %q runs as root (%s), so the kubelet refuses to start the container", in.Container.Spec.Image.Text, in.Container.User.Pos).
				Fix("use nginxinc/nginx-unprivileged, or set runAsUser to another user").As(errorIf(!assignsUser(p, in)))
		}
	},
}

// firstOpenPort is the first that Linux lets any user bind, unless a sysctl says otherwise.
const firstOpenPort = 1024

var privilegedPort = &rule.Rule{
	ID:       "privileged-port",
	Severity: finding.Warning,
	Doc: `A pod's nginx listens below port 1024 without the right to, so on many clusters it exits at start.

Docker and containerd from 2.0 let any user bind any port; CRI-O, older nodes and hostNetwork do not.

Listen on a port from 1024 up, and let the Service map 80 to it.`,
	Bad:  configMap(edited(site, "8080", "80")) + edited(pod(""), "nginx:1.28.0", "nginxinc/nginx-unprivileged:1.28.0"),
	Good: configMap(site) + edited(pod(""), "nginx:1.28.0", "nginxinc/nginx-unprivileged:1.28.0"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		if in.Pod == nil {
			return
		}
		add, _ := capabilities(in)
		why := "runs as the user " + in.Container.User.Text
		if in.Container.Root != container.No {
			why = "lacks NET_BIND_SERVICE"
		}
		// An added capability helps a user only if the binary has it too, as some images' do.
		if in.Container.Root != container.No && dropOf(in, "NET_BIND_SERVICE") == nil || findCapability(add, "NET_BIND_SERVICE") != nil {
			return
		}
		limit := firstOpenPort
		if sysctl := in.Pod.Spec.Get("securityContext", "sysctls").Find("name", "net.ipv4.ip_unprivileged_port_start"); sysctl != nil {
			limit, _ = strconv.Atoi(sysctl.Get("value").String()) // The kubelet refuses what is no number.
		}
		sockets := socketsOf(in).all
		if i := slices.IndexFunc(sockets, func(s socket) bool { return s.port() < limit }); i >= 0 {
			p.Report(sockets[i].pos, "nginx %s and listens on port %d: where ports below %d are privileged, bind() fails with \"Permission denied\"", why, sockets[i].port(), limit).
				Fix("listen on a port such as 8080, and make that the Service's targetPort")
		}
	},
}
