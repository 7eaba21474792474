package configmaps

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/docker"
	"github.com/ngxproof/ngxproof/internal/finding"
)

var missingDockerSource = &rule.Rule{
	ID:       docker.RuleMissingSource,
	Severity: finding.Error,
	Doc: `A Dockerfile copies, or a Compose file mounts, an nginx file that is not there.

The build fails, or Docker mounts an empty folder in its place. It is an error if the repository has the
file under another name or .dockerignore leaves it out, and otherwise a warning. A file that git ignores,
or that has an example beside it, is taken to be made before Docker runs.

Correct the path.`,
	Bad:  compose("volumes: [./conf/site.conf:/etc/nginx/conf.d/default.conf]") + "-- nginx/site.conf --\n" + site + "\n",
	Good: compose("volumes: [./nginx/site.conf:/etc/nginx/conf.d/default.conf]") + "-- nginx/site.conf --\n" + site + "\n",
}

var unescapedDockerVariable = &rule.Rule{
	ID:       docker.RuleEarlyVariable,
	Severity: finding.Error,
	Doc: `Docker replaces a variable that was meant for nginx or for the container's shell.

Compose replaces $name in a command and in the content of a config, from the deploying shell and .env. A
Dockerfile does so in a here-document whose name is not quoted. What is not set becomes nothing.

Write $$name in a Compose file, and <<"EOF" in a Dockerfile.`,
	Bad:  inlineConfig("$host"),
	Good: inlineConfig("$$host"),
}

// compose gives a Compose file with one nginx. line goes on from its image.
func compose(line string) string {
	return `-- compose.yaml --
services:
  web:
    image: nginx:1.28.0
    ` + line + "\n"
}

func inlineConfig(host string) string {
	return compose("configs: [{source: site, target: /etc/nginx/conf.d/default.conf}]") + `configs:
  site:
    content: |
      server { return 301 https://` + host + "/; }\n"
}
