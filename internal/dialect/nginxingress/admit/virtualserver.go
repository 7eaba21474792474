package admit

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// The variables that the controller allows in a body and in a header.
const (
	bodyVariables = `arg_ http_ cookie_ request_uri request_method request_body scheme args host request_time request_length nginx_version pid
		connection remote_addr remote_port time_iso8601 time_local server_addr server_port server_name server_protocol
		connections_active connections_reading connections_writing connections_waiting`
	headerVariables = bodyVariables + ` jwt_claim_ jwt_header_ ssl_cipher ssl_ciphers ssl_client_cert ssl_client_escaped_cert ssl_client_fingerprint
		ssl_client_i_dn ssl_client_i_dn_legacy ssl_client_raw_cert ssl_client_s_dn ssl_client_s_dn_legacy ssl_client_serial ssl_client_v_end
		ssl_client_v_remain ssl_client_v_start ssl_client_verify ssl_curves ssl_early_data ssl_protocol ssl_server_name ssl_session_id ssl_session_reused`
)

// routingShapes are those of the specs of a VirtualServer and a VirtualServerRoute.
var routingShapes = sync.OnceValue(func() map[string]shape {
	policies := list(object(fields{"name": text(objectName).must(), "namespace": text(namespaceName)})).where(distinct("Policy", func(v *verdict, n *kube.Node) string {
		return cmp.Or(n.Get("namespace").String(), edge.Namespace(v.object)) + "/" + n.Get("name").String()
	}))
	inherit, dos := text(oneOf("on", "off", "merge")).from(5, 5), text(qualifiedName).needs("enable-app-protect-dos")
	route := routeFields()
	maps.Copy(route, fields{"policies": policies, "add-header-inherit": inherit, "dos": dos})
	subroutes := list(object(maps.Clone(route), "action", "splits")).where(uniquePaths)
	route["route"] = text(qualifiedName)
	route["routeSelector"] = object(fields{"matchLabels": labels(true).must(), "matchExpressions": {}}).from(5, 4)
	upstreams := list(upstreamShape()).where(distinct("upstream", func(_ *verdict, n *kube.Node) string { return n.Get("name").String() }, "name"))
	return map[string]shape{
		"VirtualServer": object(fields{
			"ingressClassName": anyText, "host": text(hostName).must(), "policies": policies, "upstreams": upstreams,
			"routes":   list(object(route, "action", "splits", "route", "routeSelector")).where(uniquePaths),
			"listener": object(fields{"http": anyText, "https": anyText}).from(3, 3),
			"tls": object(fields{
				"secret": text(objectName), "cert-manager": anyObject.needs("enable-cert-manager"),
				"redirect": object(fields{"enable": toggle, "code": number(redirectCode), "basedOn": text(oneOf("scheme", "x-forwarded-proto"))}),
			}).where(onlyWith("cert-manager", "secret")),
			"gunzip": toggle.from(3, 2), "internalRoute": toggle.from(3, 2), "http-snippets": anyText, "server-snippets": anyText, "add-header-inherit": inherit, "dos": dos,
			"externalDNS": object(fields{"enable": toggle.needs("enable-external-dns"), "recordType": {}, "recordTTL": {}, "labels": {}, "providerSpecific": {}}),
		}).where(routesAgree),
		"VirtualServerRoute": object(fields{
			"ingressClassName": anyText, "host": text(hostName).must(), "upstreams": upstreams, "subroutes": subroutes,
		}).where(routesAgree),
	}
})

func labels(filled bool) shape {
	return anyObject.where(func(v *verdict, n *kube.Node) {
		if filled && len(n.Children) == 0 {
			v.refuse(edge.Rejected, n.Pos, "%s has no labels", n.Key)
		}
		for _, l := range n.Fields() {
			if !qualifiedName.valid(l.Key) || len(validation.IsValidLabelValue(l.Value)) > 0 || filled && l.Value == "" {
				v.refuse(edge.Rejected, l.Pos, "%s: %q is no valid label", l.Key, l.Value)
			}
		}
	})
}

func upstreamShape() shape {
	time := text(duration)
	cookie := object(fields{
		"enable": toggle, "httpOnly": toggle, "secure": toggle, "path": text(plainPath),
		"name":     text(matching("a name of letters, digits and _", `\w+`)).must(),
		"expires":  text(format{want: "max or " + duration.want, valid: func(s string) bool { return s == "max" || duration.valid(s) }}),
		"domain":   text(format{want: hostName.want, valid: func(s string) bool { return objectName.valid(strings.TrimPrefix(s, ".")) }}),
		"samesite": text(matching("strict, lax or none", `(?i)strict|lax|none`)),
	})
	return object(fields{
		"name": text(label).must(), "service": text(serviceName).must(), "port": number(port).must(), "type": text(oneOf("http", "grpc")),
		"subselector": labels(false), "use-cluster-ip": toggle, "tls": object(fields{"enable": toggle}), "sessionCookie": cookie,
		"lb-method": text(balancing), "fail-timeout": time, "max-fails": number(count), "max-conns": number(count), "keepalive": number(count),
		"connect-timeout": time, "read-timeout": time, "send-timeout": time,
		"next-upstream": text(retries), "next-upstream-timeout": time, "next-upstream-tries": number(count),
		"buffering": toggle, "buffers": object(fields{"number": number(positive).must(), "size": text(size).must()}),
		"buffer-size": text(size), "busy-buffers-size": text(size).from(5, 2),
		"client-max-body-size": text(offset), "client-body-buffer-size": text(size).from(5, 3),
		"backup": text(label).from(3, 4), "backupPort": number(port).from(3, 4),
		"healthCheck": anyObject.needs(Plus), "slow-start": time.needs(Plus), "queue": anyObject.needs(Plus), "ntlm": toggle.needs(Plus),
	}).where(func(v *verdict, n *kube.Node) {
		onlyWith("backup", "backupPort", "backupPort", "backup")(v, n)
		if method := n.Get("lb-method").String(); n.Get("backup") != nil && strs.ContainsAny(method, "hash", "random") {
			v.refuse(edge.Rejected, n.Nearest("backup"), "a backup cannot go with the method %q", method)
		}
		if cookie := n.Get("sessionCookie"); cookie != nil && !v.has(release{5, 4}) {
			v.demand(Plus, edge.Rejected, cookie.Pos, "sessionCookie, before release 5.4,")
		}
		if n.Get("use-cluster-ip").True() && n.Get("subselector") != nil {
			v.refuse(edge.Rejected, n.Nearest("subselector"), "a subselector cannot go with use-cluster-ip")
		}
	})
}

// routeFields are those that say what a route does with a request.
func routeFields() fields {
	headers := func(value format) shape {
		return list(object(fields{"name": text(headerName).must(), "value": text(value)}))
	}
	redirect := func(variables string) shape {
		url := withVariables(variables)
		absolute := format{want: `a URL with "://" whose variables are written as ${name} and are among: ` + variables, valid: func(s string) bool { return strings.Contains(s, "://") && url.valid(s) }}
		return object(fields{"url": text(absolute).must(), "code": orZero(redirectCode)})
	}
	answer := func(body format, headers shape) shape {
		return object(fields{
			"body": text(body).must(), "headers": headers, "code": orZero(matching("a status of 2xx, 4xx or 5xx", `[245]\d\d`)),
			"type": text(matching(`a media type in which every ", ; and brace is escaped`, `([^;{}"\\]|\\.)*`)),
		})
	}
	value, status := withVariables(headerVariables), withVariables("upstream_status")
	action := object(fields{
		"pass": text(label), "redirect": redirect("scheme http_x_forwarded_proto request_uri host"), "return": answer(withVariables(bodyVariables), headers(plainText).from(3, 6)),
		"proxy": object(fields{
			"upstream":       text(label).must(),
			"rewritePath":    text(matching(`text in which every " is escaped and only a digit follows a $`, `([^"\\$]|\\[^$]|\\?\$(\d|$))*`)),
			"requestHeaders": object(fields{"pass": toggle, "set": headers(value)}),
			"responseHeaders": object(fields{
				"hide": list(text(headerName)), "pass": list(text(headerName)),
				"add":    list(object(fields{"name": text(headerName).must(), "value": text(value), "always": toggle})),
				"ignore": list(text(oneOf("X-Accel-Redirect", "X-Accel-Expires", "X-Accel-Limit-Rate", "X-Accel-Buffering", "X-Accel-Charset", "Expires", "Cache-Control", "Set-Cookie", "Vary"))),
			}),
		}),
	}, "pass", "redirect", "return", "proxy")
	splits := list(object(fields{"weight": orZero(between(0, 100)), "action": action.must()})).where(weightsAddUp)
	word := text(matching("a name of letters, digits and _", `\w+`))
	condition := object(fields{
		"header": text(headerName), "cookie": word, "argument": word, "value": text(escaped),
		"variable": text(oneOf("$args", "$http2", "$https", "$remote_addr", "$remote_port", "$query_string", "$request", "$request_body", "$request_uri", "$request_method", "$scheme")),
	}, "header", "cookie", "argument", "variable")
	return fields{
		"path":   text(format{want: `a plain path, alone or after "=" or "^~", or a regex after "~" or "~*"`, valid: isRoutePath}).must(),
		"action": action, "splits": splits, "location-snippets": anyText,
		"matches": list(object(fields{"conditions": list(condition).must(), "action": action, "splits": splits}, "action", "splits")),
		"errorPages": list(object(fields{
			"codes": list(number(between(300, 599))).must(), "return": answer(status, headers(status)), "redirect": redirect("scheme http_x_forwarded_proto"),
		}, "return", "redirect")),
	}
}

// SplitPath gives the modifier of a route's path, which is "" for a prefix, and the rest.
func SplitPath(path string) (modifier, rest string) {
	for _, modifier := range []string{"~*", "~", "^~", "="} {
		if rest, ok := strings.CutPrefix(path, modifier); ok {
			return modifier, strings.TrimLeft(rest, " \t\r\n")
		}
	}
	return "", path
}

// NormalPath gives the path of a route in the spelling in which two are compared.
func NormalPath(route *kube.Node) string {
	modifier, rest := SplitPath(route.Get("path").String())
	return modifier + rest
}

func isRoutePath(path string) bool {
	modifier, rest := SplitPath(path)
	if strings.HasPrefix(modifier, "~") {
		return isRegex(rest)
	}
	return plainPath.valid(rest)
}

func uniquePaths(v *verdict, routes *kube.Node) {
	distinct("path", func(_ *verdict, n *kube.Node) string { return NormalPath(n) }, "path")(v, routes)
}

func weightsAddUp(v *verdict, splits *kube.Node) {
	var sum int64
	for _, split := range splits.Items() {
		weight, _ := split.Get("weight").Int()
		sum += weight
	}
	if n := len(splits.Items()); n == 1 {
		v.refuse(edge.Rejected, splits.Pos, "splits has only one entry")
	} else if n > 0 && sum != 100 {
		v.refuse(edge.Rejected, splits.Pos, "the weights of the splits add up to %d and not to 100", sum)
	}
}

// routesAgree checks what routes ask of their upstreams and of each other.
func routesAgree(v *verdict, spec *kube.Node) {
	var names []string
	for _, upstream := range spec.Get("upstreams").Items() {
		names = append(names, upstream.Get("name").String())
	}
	first := map[string]*kube.Node{} // The first path that belongs to each VirtualServerRoute.
	for _, route := range cmp.Or(spec.Get("routes"), spec.Get("subroutes")).Items() {
		route.Walk(func(n *kube.Node) {
			if to := cmp.Or(n.Get("pass"), n.Get("proxy", "upstream")); n.Key == "action" && to != nil && !slices.Contains(names, to.Value) {
				v.refuse(edge.Rejected, to.Pos, "an action names the upstream %q, which is not defined", to.Value).Fix = "define it, or name one of: " + strings.Join(names, ", ")
			}
		})
		path, rewrite := route.Get("path"), route.Get("action", "proxy", "rewritePath")
		if rewrite != nil && path.Value[0] != '~' && !plainPath.valid(rewrite.Value) {
			v.refuse(edge.Rejected, rewrite.Pos, "rewritePath is %q, which is not %s", rewrite.Value, plainPath.want)
		}
		owner := strings.TrimPrefix(route.Get("route").String(), edge.Namespace(v.object)+"/")
		if owner == "" && spec.Get("routes") != nil {
			continue
		}
		if first[owner] = cmp.Or(first[owner], path); first[owner].Value[0] != path.Value[0] {
			v.refuse(edge.Rejected, path.Pos, "the paths %q and %q of one VirtualServerRoute are not of one kind (prefix, exact or regex)", first[owner].Value, path.Value)
		}
	}
}
