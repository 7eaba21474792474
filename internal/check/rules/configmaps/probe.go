package configmaps

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var failingProbe = &rule.Rule{
	ID:       "failing-probe",
	Severity: finding.Error,
	Doc: `nginx does not answer a probe with success, so the pod never gets ready or is restarted for ever.

The kubelet sends the pod's address as Host, comes from the node's address, has no credentials, and follows
a redirect to the same host. Any status from 200 to 399 is a success. A file that the repository does not
show is taken to exist, and a backend to answer. A curl or wget of localhost, in an exec probe or a
Compose healthcheck, is judged too.

Answer the path in the port's default server, outside redirects and access rules.`,
	Bad:  configMap(site) + pod("      readinessProbe: {httpGet: {path: /health, port: 8080}}\n"),
	Good: configMap(site) + pod("      readinessProbe: {httpGet: {path: /healthz, port: 8080}}\n"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		if in.Container == nil || finding.HasError(in.Container.Faults) {
			return
		}
		seen := map[string]bool{}
		for _, c := range slices.Concat(httpChecks(p, in), commandChecks(in)) {
			if key := fmt.Sprint(c.request.URL, c.request.Headers); !seen[key] {
				seen[key] = true
				judge(p, in, c)
			}
		}
	},
}

// A probe is one that the kubelet makes over the network, to the pod's own address.
type probe struct {
	*kube.Node
	// port is as it is written. number and owner are as workload.ResolvePort gives them.
	port, number, owner *kube.Node
}

func probeFields(c *kube.Node) []*kube.Node {
	return slices.DeleteFunc(slices.Clone(c.Fields()), func(field *kube.Node) bool { return !strings.HasSuffix(field.Key, "Probe") })
}

func probesOf(pod *kube.Pod, c *kube.Node) []probe {
	var probes []probe
	for _, field := range probeFields(c) {
		action := cmp.Or(field.Get("httpGet"), field.Get("tcpSocket"), field.Get("grpc"))
		if port := action.Get("port"); port != nil && action.Get("host").String() == "" {
			number, owner := workload.ResolvePort(pod, c, port, "TCP")
			probes = append(probes, probe{field, port, number, owner})
		}
	}
	return probes
}

// A check is the request of a probe or a healthcheck.
type check struct {
	// what names it, and outcome says what follows if it fails.
	what, outcome string
	request       traffic.Request
	// path and scheme are where those are written.
	path, scheme source.Pos
	// local says that a command in the container makes it, and follows that it follows redirects.
	local, follows bool
}

var (
	// nodeAddress is the node's in the pod network of many clusters. The pod has the one after it.
	nodeAddress = netip.AddrFrom4([4]byte{10, 244, 1, 1})
	loopback    = netip.AddrFrom4([4]byte{127, 0, 0, 1})
)

func outcomeOf(probe string) string {
	if probe == "readinessProbe" {
		return "the pod never gets ready"
	}
	return "the container is restarted for ever"
}

// httpChecks gives the httpGet probes of all the pod's containers, since any may go through nginx.
func httpChecks(p *rule.Pass, in *dialect.Instance) []check {
	if in.Pod == nil {
		return nil
	}
	var checks []check
	for _, c := range workload.Running(in.Pod) {
		for _, pr := range probesOf(in.Pod, c) {
			if c == in.PodContainer && pr.port.Is(kube.String) && pr.owner != c {
				p.Report(pr.port.Pos, "the %s names the port %q, which the container %q does not declare, so the kubelet cannot make it", pr.Key, pr.port.Value, c.Get("name").String()).
					Fix("use the name or the number of one of its ports")
			} else if pr.number != nil && pr.Get("httpGet") != nil && (c == in.PodContainer || pr.owner == nil || pr.owner == in.PodContainer) {
				checks = append(checks, kubeletCheck(pr))
			}
		}
	}
	return checks
}

func kubeletCheck(pr probe) check {
	get := pr.Get("httpGet")
	target, err := url.Parse(get.Get("path").String())
	if err != nil {
		target = &url.URL{Path: get.Get("path").String()}
	}
	target.Scheme, target.Host = strings.ToLower(cmp.Or(get.Get("scheme").String(), "http")), nodeAddress.Next().String()+":"+pr.number.Value
	target.Path = cmp.Or(target.Path, "/")
	headers := map[string]string{"User-Agent": "kube-probe/1.34", "Accept": "*/*"}
	for _, header := range get.Get("httpHeaders").Items() {
		headers[traffic.HeaderName(header.Get("name").String())] = header.Get("value").String()
	}
	return check{
		what: "the " + pr.Key, outcome: outcomeOf(pr.Key), follows: true,
		request: traffic.Request{URL: target.String(), Headers: headers, ClientIP: nodeAddress},
		path:    get.Nearest("path"), scheme: cmp.Or(get.Get("scheme"), pr.port).Pos,
	}
}

// commandChecks gives the exec probes, or the healthcheck, that are a plain curl or wget of localhost.
func commandChecks(in *dialect.Instance) []check {
	var checks []check
	add := func(what, outcome string, command *kube.Node) {
		if c, ok := parseFetch(command); ok {
			c.what, c.outcome = what, outcome
			checks = append(checks, c)
		}
	}
	for _, field := range probeFields(in.PodContainer) {
		add("the "+field.Key, outcomeOf(field.Key), field.Get("exec", "command"))
	}
	if in.Service != nil && !in.Service.Get("healthcheck", "disable").True() {
		add("the healthcheck", "the container never gets healthy", in.Service.Get("healthcheck", "test"))
	}
	return checks
}

// parseFetch reads a command that fails if a URL does. It takes no option that changes the request.
func parseFetch(command *kube.Node) (c check, ok bool) {
	var words []string
	command.Walk(func(n *kube.Node) { words = append(words, strings.Fields(n.Value)...) })
	start := slices.IndexFunc(words, func(word string) bool { return word == "curl" || word == "wget" })
	if start < 0 {
		return c, false
	}
	fetch, rest, _ := strings.Cut(strings.Join(words[start+1:], " "), " || ")
	wget := words[start] == "wget"
	fails, ok := wget, rest == "" || rest == "exit 1"
	c = check{local: true, follows: wget, path: command.Pos, scheme: command.Pos, request: traffic.Request{ClientIP: loopback}}
	for word := range strings.FieldsSeq(fetch) {
		word = strings.Trim(word, `"'`)
		switch u, err := url.Parse(word); {
		case err == nil && (u.Hostname() == "localhost" || u.Hostname() == "127.0.0.1") && u.User == nil && !strings.ContainsAny(word, "$\x00"):
			c.request.URL = word
		case !wget && strings.HasPrefix(word, "-") && strings.Trim(word, "-fsSko") == "", word == "--fail":
			fails = fails || strings.Contains(word, "f")
		case !slices.Contains(strings.Fields(harmlessOptions), word):
			ok = false
		}
	}
	return c, ok && fails && c.request.URL != ""
}

const harmlessOptions = "--silent --insecure -q -qO- -O- -O - -nv --quiet --no-verbose --spider --tries=1 --no-check-certificate /dev/null >/dev/null >"
