package routes

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
)

var unknownAnnotation = describe(edge.UnknownAnnotation, rule.Rule{
	Doc: `An annotation has the controller's prefix, and a name that its release does not know.

The controller ignores it and logs nothing.

Correct the name, or remove it.`,
	Bad:  annotated(shopIngress, "proxy-body-sise: 8m"),
	Good: annotated(shopIngress, "proxy-body-size: 8m"),
})

var invalidAnnotation = describe(edge.InvalidAnnotation, rule.Rule{
	Doc: `An annotation has a value or a unit that the controller does not take.

The controller then uses its default, answers 503 or drops the whole Ingress. The message says which.

Write the value as this controller wants it: ingress-nginx takes bare seconds, and sizes such as 8m.`,
	Bad:  annotated(shopIngress, "proxy-read-timeout: 300s"),
	Good: annotated(shopIngress, `proxy-read-timeout: "300"`),
})

var idleAnnotation = describe(edge.IdleAnnotation, rule.Rule{
	Doc: `An annotation is valid, and has no effect where it stands.

It depends on another that is not set, or the controller does not read it on a canary or a minion.

Add what it depends on, move it, or remove it.`,
	Bad:  annotated(shopIngress, "cors-allow-origin: https://app.example"),
	Good: annotated(shopIngress, "cors-allow-origin: https://app.example", `enable-cors: "true"`),
})

var unknownSetting = describe(edge.UnknownSetting, rule.Rule{
	Doc: `A controller's ConfigMap has a key that its release does not know.

The controller ignores it. The keys are neither the names of nginx's directives nor those of another controller.

Correct the key, or remove it.`,
	Bad:  nginxClass + shopIngress + controllerConfig + "  proxy-body-sise: 8m\n",
	Good: nginxClass + shopIngress + controllerConfig + "  proxy-body-size: 8m\n",
})

var invalidSetting = describe(edge.InvalidSetting, rule.Rule{
	Doc: `A key of a controller's ConfigMap has a value that the controller does not take.

The default then holds for every route.

Write the value as this controller wants it.`,
	Bad:  nginxClass + shopIngress + controllerConfig + "  proxy-read-timeout: 300s\n",
	Good: nginxClass + shopIngress + controllerConfig + "  proxy-read-timeout: \"300\"\n",
})

var withSnippet = nginxClass + annotated(shopIngress, "configuration-snippet: proxy_set_header X-Team shop;")

var refusedSnippet = describe(edge.RefusedSnippet, rule.Rule{
	Doc: `A route has a snippet of nginx config that its controller does not allow.

The controller drops the snippet or the whole route. ingress-nginx wants allow-snippet-annotations and, from
1.12, annotations-risk-level: Critical. The others want a flag.

Use an annotation or a policy made for the purpose, or allow snippets in the controller.`,
	Bad:  withSnippet + controllerConfig + "  allow-snippet-annotations: \"true\"\n",
	Good: withSnippet + snippetsAllowed,
})

var brokenConfig = describe(edge.BrokenConfig, rule.Rule{
	Doc: `nginx refuses the config that all the routes of a controller share.

The controller goes on with the last config that loaded, so no team's change takes effect, and a new pod of
it serves nothing. The usual causes are a snippet and two paths that become one location.

Correct the line. A snippet must not repeat a directive that the controller writes itself.`,
	Bad:  edit(withSnippet, "shop;", "shop") + snippetsAllowed,
	Good: withSnippet + snippetsAllowed,
})
