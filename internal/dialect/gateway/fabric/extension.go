package fabric

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

const (
	snippetsFilter = "SnippetsFilter"
	snippetsPolicy = "SnippetsPolicy"
	authFilter     = "AuthenticationFilter"
)

var extensionReleases = map[string]release{snippetsFilter: {1, 5}, authFilter: {2, 4}}

// stockSettings are those of the image's http block that change no request. A snippet there cannot make them again.
var stockSettings = map[string]string{
	"sendfile": "on", "tcp_nopush": "on", "proxy_headers_hash_bucket_size": "512", "proxy_headers_hash_max_size": "1024",
	"server_names_hash_bucket_size": "512", "server_names_hash_max_size": "1024", "variables_hash_bucket_size": "512",
	"variables_hash_max_size": "1024", "map_hash_bucket_size": "512", "map_hash_max_size": "2048",
}

// snippets are the directives of a filter or a policy, for each kind of block.
type snippets struct {
	owner                  *kube.Object
	http, server, location block
}

func (t *translator) extensionFault(ref gateway.Ref, earlier []*gateway.Filter) *fault {
	since, known := extensionReleases[ref.Kind]
	switch at := ref.Node.Nearest("kind"); {
	case !known || ref.Group != group:
		return faultAt(at, "the filter %q is of the kind %s in the group %q, and %s knows only the %s and the %s of %s", ref.Name, ref.Kind, ref.Group, product, snippetsFilter, authFilter, group)
	case !t.has(since):
		return faultAt(at, "the filter %q is of the kind %s, which %s", ref.Name, ref.Kind, t.tooOld(since))
	case ref.Kind == authFilter && slices.ContainsFunc(earlier, func(f *gateway.Filter) bool { return f.Extension.Kind == authFilter }):
		return faultAt(ref.Node.Nearest("name"), "%q is the second %s of its rule", ref.Name, authFilter)
	}
	return nil
}

// extend gives a rule the filter that it refers to, and reports whether the controller takes that.
func (t *translator) extend(r *rule, ref gateway.Ref) bool {
	at, o := ref.Node.Nearest("name"), t.Site.Find(ref.Kind, ref.Namespace, ref.Name)
	switch {
	case o == nil && t.mayHide(ref.Kind, ref.Namespace):
		r.doubts = append(r.doubts, edge.Unknown(at, "the source does not show the "+ref.Kind+" "+ref.Namespace+"/"+ref.Name, ref.Node))
		return true
	case o == nil:
		t.refuse(edge.Unresolved, r.Route.Object, t.absent(at, ref.Kind, ref.Namespace, ref.Name), fails(r.Rule))
		return false
	case ref.Kind == authFilter:
		return t.authenticate(r, o)
	case !t.flag("snippets", "snippets-filters"):
		t.refuseSnippets(o, r.Route.Object, at, fails(r.Rule))
		return false
	}
	t.Cover(o)
	if _, read := t.snippets[o]; !read {
		s, f := t.readSnippets(o)
		if t.snippets[o] = s; f != nil {
			t.refuse(edge.RefusedSnippet, o, f, "the rules that use "+name(o)+" answer 500")
		}
	}
	if t.snippets[o] != nil {
		r.snippets = appendNew(r.snippets, t.snippets[o])
	}
	if len(r.snippets) > 1 {
		t.Assume(at, "the snippets of one block stand in the order in which they are named; the controller's own order changes with each update")
	}
	return t.snippets[o] != nil
}

// absent says that an object is not there, and names one that may be meant.
func (t *translator) absent(at source.Pos, kind, namespace, called string) *fault {
	f := faultAt(at, "there is no %s %q in the namespace %q", kind, called, namespace)
	var names []string
	for _, o := range t.Site.Objects.OfKind(kind) {
		if kube.MayShare(o.Namespace(), namespace) {
			names = append(names, o.Name())
		} else if o.Name() == called {
			f.fixedBy("the two must be in one namespace, and there is %s", edge.Key(o))
		}
	}
	if near := strs.Nearest(called, names); near != "" {
		f.fixedBy("write name: %s", near)
	}
	return f
}

// refuseSnippets reports the use of a filter or a policy that the controller does not read without a flag.
func (t *translator) refuseSnippets(o, user *kube.Object, at source.Pos, effect string) {
	f := faultAt(at, "%s does not read %s without the flag --snippets", product, name(o))
	reported := t.refuse(edge.RefusedSnippet, user, f.fixedBy("give the controller that flag: in its chart, nginxGateway.snippets.enable"), effect)
	if len(t.Controller.Unseen) > 0 {
		reported.Severity = finding.Warning
	} else {
		t.Cover(o)
	}
}

// readSnippets parses those of a filter or a policy, unless it has a fault.
func (t *translator) readSnippets(o *kube.Object) (*snippets, *fault) {
	items := o.Get("spec", "snippets").Items()
	if len(items) == 0 && o.Kind() == snippetsFilter {
		return nil, faultAt(o.Nearest("spec", "snippets"), "it has no snippets")
	}
	s := &snippets{owner: o}
	blocks := map[string]*block{"main": &s.http, "http": &s.http, "http.server": &s.server, "http.server.location": &s.location}
	for _, item := range items {
		context := item.Get("context").String()
		switch {
		case blocks[context] == nil:
			return nil, faultAt(item.Nearest("context"), "the context %q is none of main, http, http.server and http.server.location", context)
		case o.Get("spec", "snippets").Find("context", context) != item:
			return nil, faultAt(item.Nearest("context"), "it has two snippets for the context %q", context)
		case item.Get("value").String() == "":
			return nil, faultAt(item.Nearest("value"), "the snippet for the context %q is empty", context)
		}
	}
	for _, item := range items {
		context, value := item.Get("context").String(), item.Get("value")
		directives := block{unfilled(value)}
		if directives[0] == nil {
			if directives = t.Snippet(o, value); context == "main" {
				directives = mainSnippet(directives, value)
			}
		}
		*blocks[context] = append(*blocks[context], directives...)
	}
	return s, nil
}

// mainSnippet gives nothing for directives that only tune the process, and otherwise a mark.
func mainSnippet(directives block, value *kube.Node) block {
	for _, d := range directives {
		if spec, known := catalog.Lookup(d.Name, catalog.Main); !known || spec.Contexts&catalog.Main == 0 || d.HasBlock {
			return block{edge.Unknown(d.Pos, "what "+d.Name+" does in the main context is not modelled", value)}
		}
	}
	return nil
}

// include puts what a filter or a policy has for the http block there, once.
func (t *translator) include(s *snippets) {
	if !t.once(s.owner.ID()) {
		return
	}
	for _, d := range s.http {
		if value, stock := stockSettings[d.Name]; stock {
			t.declare(d.Name, t.line(d.Name, value))
		} else if d.Name == "upstream" {
			t.upstreams[d.Word(0)] = true
		}
		t.httpSnippets = t.httpSnippets || !d.HasBlock && !strings.HasSuffix(d.Name, "_zone") // The others only declare.
	}
	t.http, t.included = append(t.http, s.http...), append(t.included, s)
}

// ownUpstream finds in a URL the name that the controller gives the upstream of a Service's port.
var ownUpstream = compiled(`^\w+://(([a-z\d-]+)_([a-z\d-]+)_(\d+))(?:/[^$]*)?$`)

// reportLostUpstreams reports the snippets that pass to an upstream of the controller's which no rule brings.
// nginx takes its name for a host, and cannot resolve that.
func (t *translator) reportLostUpstreams() {
	for _, s := range t.included {
		for d := range syntax.Walk(slices.Concat(s.http, s.server, s.location)) {
			found := ownUpstream().FindStringSubmatch(d.Word(0))
			if found == nil || !strings.HasSuffix(d.Name, "_pass") || t.upstreams[found[1]] {
				continue
			}
			f := faultAt(d.Pos, "%s names the upstream %q, but no rule of the Gateway has the backend %s/%s:%s", d.Name, found[1], found[2], found[3], found[4])
			f.fixedBy("add that backend to a rule, if need be with weight: 0")
			if reported := t.refuse(edge.BrokenConfig, s.owner, f, "nginx refuses the whole config of "+t.gw.ID()); t.mayHide("HTTPRoute", found[2]) {
				reported.Severity = finding.Warning
			}
		}
	}
}

// authenticate gives a rule an AuthenticationFilter, and reports whether the controller takes that.
func (t *translator) authenticate(r *rule, o *kube.Object) bool {
	t.Cover(o)
	spec := o.Get("spec")
	kind, basic := spec.Get("type").String(), spec.Get("basic")
	if mark := unfilled(spec); mark != nil {
		r.doubts = append(r.doubts, mark)
		return true
	} else if kind != "Basic" && (t.flag("nginx-plus") || len(t.Controller.Unseen) > 0) {
		r.doubts = append(r.doubts, edge.Unknown(spec.Nearest("type"), "authentication of the type "+kind+" is NGINX Plus's, and is not modelled", spec))
		return true
	}
	at, called := basic.Nearest("secretRef", "name"), basic.Get("secretRef", "name").String()
	secret := t.Site.Find("Secret", edge.Namespace(o), called)
	var f *fault
	switch held := secretType(secret); {
	case kind != "Basic":
		f = faultAt(o.Nearest("spec", "type"), "authentication of the type %q needs NGINX Plus", kind)
	case called == "":
		f = faultAt(cmp.Or(at, spec.Pos), "it names no Secret")
	case held != "" && held != "Opaque" && held != "nginx.org/htpasswd":
		f = faultAt(at, "%s is of the type %q, not Opaque", name(secret), held)
	case secret != nil && !hasKey(secret, "auth"):
		f = faultAt(at, "%s has no key auth", name(secret))
	}
	if f != nil {
		t.refuse(edge.Rejected, o, f, "the rules that use "+name(o)+" answer 500")
		return false
	}
	r.auth = block{
		edge.Line(basic.Nearest("realm"), "auth_basic", unescape(basic.Get("realm").String())),
		edge.Line(at, "auth_basic_user_file", t.SecretFile(edge.Namespace(o), called, passwords(secret))),
	}
	return true
}

// passwords gives those of a Secret, or nil if the source does not show them.
func passwords(secret *kube.Object) []byte {
	if secret == nil {
		return nil
	}
	for _, e := range secret.Entries() {
		if e.Node.Key == "auth" && !e.Undecodable && !e.Node.Volatile && !strings.HasPrefix(e.Text.Data, "ENC[") && !edge.Unfilled(e.Text.Data) {
			return []byte(e.Text.Data)
		}
	}
	return nil
}
