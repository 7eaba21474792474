package helm

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/render/helm"
)

var unreadValue = &rule.Rule{
	ID:       helm.RuleUnread,
	Severity: finding.Error,
	Doc: `No template reads a value, so setting it does nothing.

Helm accepts any key. One in a values file or --set that is a near miss of a key that the chart reads, or
is one level off, is an error. Any other is a warning, and an unread default is advice.

Correct the key, or remove it.`,
	Bad: chartYAML + defaults + "allowedCidrs: []\n" + prod + "allowedCIDRs: [192.0.2.0/24]\n" + nginxConf +
		`    {{ range .Values.allowedCidrs }}allow {{ . }};{{ end }}`,
	Good: chartYAML + defaults + "allowedCidrs: []\n" + prod + "allowedCidrs: [192.0.2.0/24]\n" + nginxConf +
		`    {{ range .Values.allowedCidrs }}allow {{ . }};{{ end }}`,
}

var undefinedValue = &rule.Rule{
	ID:       helm.RuleUndefined,
	Severity: finding.Error,
	Doc: `A template reads a value that nothing sets.

Helm prints nothing for it, and takes it for false. That is an error if values.yaml has an unread key of
nearly the same name, and a warning if it only leaves a hole in some text.

Correct the name, or give the value a default.`,
	Bad:  chartYAML + defaults + "backend: api:8080\n" + nginxConf + `    proxy_pass http://{{ .Values.backned }};`,
	Good: chartYAML + defaults + "backend: api:8080\n" + nginxConf + `    proxy_pass http://{{ .Values.backend }};`,
}

var mangledValue = &rule.Rule{
	ID:       helm.RuleMangled,
	Severity: finding.Error,
	Doc: `YAML changes the spelling of an unquoted value before the template prints it.

1.30 becomes 1.3, 52428800 becomes 5.24288e+07, 0755 becomes 493, and on becomes true; int makes 0 of 50m.
A value that is only tested, or that stays a number in the object, is not reported.

Quote the value, or print it through int64.`,
	Bad: chartYAML + defaults + `size: 52428800
` + nginxConf + `    client_max_body_size {{ .Values.size }};`,
	Good: chartYAML + defaults + `size: "52428800"
` + nginxConf + `    client_max_body_size {{ .Values.size }};`,
}

var swallowedValue = &rule.Rule{
	ID:       helm.RuleSwallowed,
	Severity: finding.Error,
	Doc: `default replaces a false or a 0 that was set on purpose.

It takes both for unset, so the feature cannot be turned off. If the false or 0 is the chart's own
default, this is a warning.

Put the default in values.yaml, and print the value as it is.`,
	Bad:  chartYAML + prod + "timeout: 0\n" + nginxConf + `    keepalive_timeout {{ .Values.timeout | default 75 }};`,
	Good: chartYAML + defaults + "timeout: 75\n" + prod + "timeout: 0\n" + nginxConf + `    keepalive_timeout {{ .Values.timeout }};`,
}

var quotedFalse = &rule.Rule{
	ID:       helm.RuleTruthy,
	Severity: finding.Error,
	Doc: `A condition tests the string "false", which is true.

Any string but the empty one is. A value that is also printed is not reported, and one whose default is a
string is a warning.

Remove the quotes.`,
	Bad: chartYAML + prod + `listing: "false"
` + nginxConf + `    {{ if .Values.listing }}autoindex on;{{ end }}`,
	Good: chartYAML + prod + `listing: false
` + nginxConf + `    {{ if .Values.listing }}autoindex on;{{ end }}`,
}

var requiredValue = &rule.Rule{
	ID:       helm.RuleRequired,
	Severity: finding.Error,
	Doc: `A chart refuses its values, with required or fail.

Nothing of that target is checked. This is a warning for values that were only found, since a deploy may
add more, and an error for those that ngxproof.yaml, -f or --set name.

Set the value, or name the environment's values in ngxproof.yaml.`,
	Bad:  release + chartYAML + nginxConf + `    server_name {{ required "set host" .Values.host }};`,
	Good: release + chartYAML + defaults + "host: shop.example\n" + nginxConf + `    server_name {{ required "set host" .Values.host }};`,
}

var valuesSchema = &rule.Rule{
	ID:       helm.RuleSchema,
	Severity: finding.Error,
	Doc: `The values do not fit values.schema.json, so Helm refuses to install the chart.

A value that is only lacking is a warning, unless ngxproof.yaml, -f or --set name the values.

Correct the value, or the schema.`,
	Bad: chartYAML + schema + `{"properties": {"port": {"type": "integer"}}}
` + defaults + "port: http\n" + nginxConf + `    listen {{ .Values.port }};`,
	Good: chartYAML + schema + `{"properties": {"port": {"type": "integer"}}}
` + defaults + "port: 8080\n" + nginxConf + `    listen {{ .Values.port }};`,
}

var noValuesSchema = &rule.Rule{
	ID:       helm.RuleNoSchema,
	Severity: finding.Info,
	Doc: `A chart has no values.schema.json.

Helm then accepts misspelt keys and values of the wrong type.

Add a schema, with additionalProperties: false.`,
	Bad:  chartYAML + defaults + "port: 8080\n",
	Good: chartYAML + defaults + "port: 8080\n" + schema + `{"properties": {"port": {"type": "integer"}}, "additionalProperties": false}`,
}

var rawSnippet = &rule.Rule{
	ID:       helm.RuleSnippet,
	Severity: finding.Warning,
	Doc: `A value holds raw nginx config.

Whoever sets values can then add any directive, and no schema can check it. In the chart's own values.yaml
it is a note.

Keep the directives in the template, and let values choose and fill them.`,
	Bad:  chartYAML + defaults + "extra: ''\n-- values-prod.yaml --\nextra: client_max_body_size 50m;\n" + nginxConf + `    {{ .Values.extra }}`,
	Good: chartYAML + defaults + "size: 50m\n" + nginxConf + `    client_max_body_size {{ .Values.size }};`,
}
