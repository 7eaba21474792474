package admit

import (
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

var policyShape = sync.OnceValue(func() shape {
	secret, depth := text(objectName), number(count)
	return object(fields{
		"ingressClassName": anyText,
		"accessControl":    object(fields{"allow": list(text(network)), "deny": list(text(network))}, "allow", "deny"),
		"basicAuth":        object(fields{"secret": secret.must(), "realm": text(plainText)}).from(2, 3),
		"ingressMTLS": object(fields{
			"clientCertSecret": secret.must(), "crlFileName": anyText, "verifyDepth": depth, "verifyClient": text(oneOf("on", "off", "optional", "optional_no_ca")),
		}),
		"egressMTLS": object(fields{
			"tlsSecret": secret, "trustedCertSecret": secret, "verifyServer": toggle, "verifyDepth": depth, "protocols": anyText, "ciphers": anyText,
			"sessionReuse": toggle, "serverName": toggle, "sslName": text(objectName),
		}).where(onlyWith("verifyServer", "trustedCertSecret")),
		"apiKey": object(fields{
			"clientSecret": secret.must(),
			"suppliedIn": object(fields{"header": list(text(headerName)), "query": list(text(escaped))}).must().where(func(v *verdict, n *kube.Node) {
				if len(n.Children) == 0 {
					v.refuse(edge.Rejected, n.Pos, "suppliedIn has neither header nor query")
				}
			}),
		}).from(3, 6),
		"externalAuth": object(fields{
			"authURI": text(plainPath), "authServiceName": text(serviceName).must(), "authServicePorts": list(number(port)),
			"authSigninURI": text(plainPath), "authSigninRedirectBasePath": text(plainPath), "authSnippets": anyText.needs(Snippets),
			"sslEnabled": toggle, "sslVerify": toggle, "sslVerifyDepth": depth, "trustedCertSecret": text(inNamespace(objectName)),
			"sniName": text(matching("a host name", `[-.a-zA-Z0-9]+`)),
		}).where(onlyWith("sslVerify", "sslEnabled", "trustedCertSecret", "sslVerify")).from(5, 5),
		"rateLimit": rateLimitShape(), "cache": cacheShape().from(5, 2), "cors": corsShape().from(5, 4),
		"jwt": anyObject.needs(Plus), "oidc": anyObject.needs("enable-oidc"), "waf": anyObject.needs("enable-app-protect"),
	}, "accessControl", "rateLimit", "basicAuth", "ingressMTLS", "egressMTLS", "apiKey", "cache", "cors", "externalAuth", "jwt", "oidc", "waf")
})

func rateLimitShape() shape {
	word := text(matching("a word without quotes", `[^\s"']*`)).must()
	return object(fields{
		"rate":     text(matching("a rate such as 10r/s or 60r/m", `[1-9]\d*r/[sSmM]`)).must(),
		"key":      text(withVariables("binary_remote_addr request_uri uri args request_method arg_ http_ cookie_ jwt_claim_ apikey_")).must(),
		"zoneSize": text(matching("a size of 32k or more", `0*([1-9]\d*[mM]|(3[2-9]|[4-9]\d|[1-9]\d\d+)[kK]?)`)).must(),
		"delay":    number(positive), "burst": number(positive), "noDelay": toggle, "dryRun": toggle, "scale": toggle,
		"logLevel": text(oneOf("info", "notice", "warn", "error")), "rejectCode": number(between(400, 599)),
		"condition": object(fields{"jwt": anyObject.needs(Plus), "variables": list(object(fields{"name": word, "match": word})), "default": toggle}, "jwt", "variables"),
	})
}

func cacheShape() shape {
	time, short := text(matching("a time in one unit, such as 10m", `\d+[smhd]`)), text(matching("a time such as 50ms", `\d+[mu]?s`))
	volume := text(matching("a size with a unit, such as 10m", `\d+[kmgKMG]`))
	key := format{want: "a key without ;, a backtick, $(, && or ||", valid: func(s string) bool {
		return escaped.valid(s) && !strings.HasSuffix(s, "$") && !strs.ContainsAny(s, "$(", "`", ";", "&&", "||")
	}}
	return object(fields{
		"cacheZoneName": text(matching("a name of letters, digits and _ that starts with a lower-case letter", `[a-z](\w*[a-zA-Z0-9])?`)).must(),
		"cacheZoneSize": volume.must(), "maxSize": volume, "minFree": volume, "time": time, "inactive": time, "cacheKey": text(key),
		"levels": text(matching("up to three levels, such as 1:2", `[12](:[12]){0,2}`)), "cacheMinUses": number(positive),
		"overrideUpstreamCache": toggle, "useTempPath": toggle, "cacheRevalidate": toggle, "cacheBackgroundUpdate": toggle,
		"allowedMethods": list(text(oneOf("GET", "HEAD", "POST"))), "cachePurgeAllow": list(text(network).needs(Plus)),
		"cacheUseStale": list(text(oneOf(strings.Fields(retryCases + " updating")...))).where(distinct("case", itself)),
		"manager":       object(fields{"files": number(positive), "sleep": short, "threshold": short}),
		"lock":          object(fields{"enable": toggle, "timeout": time, "age": time}).where(onlyWith("timeout", "enable", "age", "enable")),
		"conditions":    object(fields{"noCache": list(text(escaped)), "bypass": list(text(escaped))}),
		"allowedCodes": list(shape{}).where(func(v *verdict, n *kube.Node) {
			for _, code := range n.Items() {
				if isStatus := code.Is(kube.Int) && between(100, 599).valid(code.Value); !isStatus && (code.Value != "any" || len(n.Children) > 1) {
					v.refuse(edge.Rejected, code.Pos, `allowedCodes has %q, which is neither a status nor a lone "any"`, code.Value)
				}
			}
		}),
	}).where(onlyWith("allowedCodes", "time"))
}

func corsShape() shape {
	headers := func(want, forbidden string) shape {
		isName, isForbidden := whole(`\*|[-\w]+`), whole(`(?i)`+forbidden)
		return list(text(format{want: want, valid: func(s string) bool { return isName(s) && !isForbidden(s) }}))
	}
	has := func(n *kube.Node, value string) bool {
		return slices.ContainsFunc(n.Items(), func(item *kube.Node) bool { return item.Value == value })
	}
	return object(fields{
		"allowOrigin":  list(text(format{want: `"*" or an origin such as https://app.example or https://*.example`, valid: isOrigin})).must().where(distinct("origin", itself)),
		"allowMethods": list(text(oneOf("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH"))),
		"allowHeaders": headers("a header that a script may set",
			`accept-(charset|encoding)|access-control-request-(headers|method)|connection|content-length|cookie|date|dnt|expect|host|keep-alive|origin|referer|set-cookie|te|trailer|transfer-encoding|upgrade|via|(proxy|sec)-.*`),
		"exposeHeaders": headers("a header that a script may read", `set-cookie2?`), "allowCredentials": toggle, "maxAge": number(count),
	}).where(func(v *verdict, n *kube.Node) {
		if methods := n.Get("allowMethods"); has(methods, "GET") && has(methods, "HEAD") {
			v.refuse(edge.Rejected, methods.Pos, "allowMethods has HEAD beside GET").Fix = "remove HEAD"
		}
		if has(n.Get("allowOrigin"), "*") && n.Get("allowCredentials").True() {
			v.refuse(edge.Rejected, n.Nearest("allowCredentials"), `allowCredentials cannot go with the origin "*"`)
		}
	})
}

func isOrigin(s string) bool {
	u, err := url.Parse(s)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || len(u.Path) > 1 || u.RawQuery+u.Fragment != "" || strings.ContainsAny(s, ";{}$`\r\n") {
		return s == "*"
	}
	if domain, wild := strings.CutPrefix(u.Hostname(), "*."); wild {
		return objectName.valid(domain)
	}
	return u.Host != "" && !strings.Contains(u.Host, "*")
}
