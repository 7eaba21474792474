package container

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// A reference is the name of an image, taken apart. A name may hold placeholders that no registry would
// accept, so it is not checked.
type reference struct {
	// host is empty for Docker Hub. owner is the folder above name, or empty.
	host, owner, name, tag string
}

func parseReference(text string) reference {
	text, _, _ = strings.Cut(strings.ToLower(strings.TrimSpace(text)), "@")
	folder, last := path.Split(text)
	var r reference
	r.name, r.tag, _ = strings.Cut(last, ":")
	if first, rest, _ := strings.Cut(folder, "/"); strings.ContainsAny(first, ".:$") || first == "localhost" {
		if folder = rest; !strings.HasSuffix(first, "docker.io") {
			r.host = first
		}
	}
	if folder != "" {
		r.owner = path.Base(folder)
	}
	return r
}

// image gives the public image that the reference names or mirrors, or nil.
func (r reference) image() *image {
	switch {
	case r.name == "nginx" && strings.HasPrefix(r.owner, "bitnami"), r.name == "bitnami-nginx":
		return bitnami
	case r.name == "openresty" && (r.owner == "openresty" || r.host != "" && r.hasRelease()):
		return openResty
	case strings.HasSuffix(r.name, "nginx-unprivileged"):
		return unprivileged
	case r.name == "mirrored-library-nginx", r.name == "library-nginx":
		return official
	case r.name != "nginx", r.owner == "chainguard", r.owner == "linuxserver", r.owner == "ubuntu", r.host == "cgr.dev", r.host == "dhi.io":
		return nil
	case r.owner == "library", r.owner == "" && r.host == "":
		return official
	case r.owner == "", r.owner == "nginx", strings.Contains(r.owner, "mirror"), strings.Contains(r.owner, "docker"), strings.Contains(r.owner, "hub"):
		if r.tag == "" || r.tag == "latest" || r.hasOfficialTag() {
			return official
		}
	case r.host != "" && r.hasOfficialTag():
		return official
	}
	return nil
}

// hasOfficialTag reports whether the tag is one that the official image has, and a team's own build would not.
func (r reference) hasOfficialTag() bool {
	words := strings.Split(r.tag, "-")
	if r.hasRelease() {
		words = words[1:]
	}
	return !slices.ContainsFunc(words, func(word string) bool {
		return !among(strings.TrimRight(word, "0123456789."), "stable mainline alpine slim perl otel stretch buster bullseye bookworm trixie forky")
	})
}

// oldestMinor is the oldest series of nginx in use. A tag such as 1.2.0 is a team's own number.
const oldestMinor = 13

func (r reference) hasRelease() bool { return r.release() != catalog.Version{} }

// release gives the release of nginx that the tag would name, or zero. A tag without a patch number
// follows the last release of its series.
func (r reference) release() catalog.Version {
	number, _, _ := strings.Cut(r.tag, "-")
	parts := strings.Split(number, ".")
	v, err := catalog.ParseVersion(strings.Join(parts[:min(len(parts), 3)], ".")) // OpenResty adds a fourth number.
	if err != nil || v.Major != 1 || v.Minor < oldestMinor || v.Minor > catalog.Newest.Minor+maxSeriesAhead {
		return catalog.Version{}
	}
	if len(parts) == 2 {
		v.Patch = lastPatch(v.Minor)
	}
	return v
}

// maxSeriesAhead is how far past the catalog a tag is still taken for a release of nginx.
const maxSeriesAhead = 10

func lastPatch(minor int) int {
	const first = 14
	patches := []int{2, 12, 1, 10, 0, 10, 2, 6, 1, 4, 0, 5, 3, 5, 3, 8, 4}
	switch {
	case minor == catalog.Newest.Minor:
		return catalog.Newest.Patch
	case minor < first || minor >= first+len(patches):
		return 0
	}
	return patches[minor-first]
}

// isOtherProgram reports whether the image is known to be no plain nginx, whatever is mounted in it.
func (r reference) isOtherProgram() bool {
	words := strings.FieldsFunc(r.owner+"-"+r.name, func(c rune) bool { return c == '-' || c == '_' })
	return among(r.name, "certbot git-sync k8s-sidecar docker-gen acme-companion consul-template confd nginx-agent nginx-ui nginx-gateway-fabric") ||
		r.owner == "nginx-gateway-fabric" || slices.ContainsFunc(words, func(word string) bool {
		return among(word, "exporter ingress reload reloader fluent fluentd filebeat promtail logrotate")
	})
}

// isPlainSystem reports whether the image is an official one that has no nginx until a build installs it.
func (r reference) isPlainSystem() bool {
	return (r.owner == "" || r.owner == "library") &&
		among(r.name, "alpine busybox debian ubuntu bash node python php ruby golang wordpress nextcloud redis postgres mysql mariadb httpd haproxy caddy traefik")
}

// isOldAlpine reports whether it is an Alpine whose nginx package still kept its servers in conf.d.
func (r reference) isOldAlpine() bool {
	const firstWithHTTPD = 14
	_, after, found := strings.Cut(r.name+r.tag, "alpine3.")
	minor, err := strconv.Atoi(after[:len(after)-len(strings.TrimLeft(after, "0123456789"))])
	return found && err == nil && minor < firstWithHTTPD
}

// among reports whether a word is one of a list that spaces separate.
func among(word, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == word {
			return true
		}
	}
	return false
}
