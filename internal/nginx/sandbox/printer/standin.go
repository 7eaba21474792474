package printer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// This file holds what a Trial prints in place of the files, sockets and names that nginx -t would open or look up.

// listenWords are the parameters of a listen that a unix socket takes too.
var listenWords = []string{"default_server", "default", "ssl", "http2", "quic", "udp", "proxy_protocol"}

// standIn gives the path of ours that takes the place of a file or an address.
func (t *Trial) standIn(what string) string {
	number, ok := t.numbers[what]
	if !ok {
		number = len(t.scratch)
		t.numbers[what], t.scratch = number, append(t.scratch, what)
	}
	return t.layout.Scratch(strconv.Itoa(number) + ".")
}

// listen prints a listen on a unix socket. Its socket options become "bind", which nginx too allows only once for an address.
func (t *Trial) listen(d *syntax.Directive) *syntax.Directive {
	address := d.Args[0]
	if l, err := arg.ParseListen(d.Args[:1]); err == nil && l.Host == "" && l.Unix == "" && l.LastPort == 0 {
		address = l.Addr.String()
	}
	if slices.Contains(d.Args, "quic") || slices.Contains(d.Args, "udp") {
		address += " (UDP)"
	}
	args := []string{"unix:" + t.standIn(address)}
	for _, word := range d.Args[1:] {
		if !slices.Contains(listenWords, word) {
			word = "bind"
		}
		args = append(args, word)
	}
	return withArgs(d, args...)
}

// unnamed gives the argument of a pass with an address in place of a name, which nginx would look up.
func (t *Trial) unnamed(url string) string {
	scheme, rest := splitURL(url)
	if end := strings.IndexAny(rest+"/", ":/?"); t.upstreams[strings.ToLower(rest[:end])] {
		return url
	}
	return scheme + withoutName(rest)
}

// withoutName replaces the name at the start of an address. nginx -t connects to none.
func withoutName(address string) string {
	end := strings.IndexAny(address+"/", ":/?")
	if end == 0 || address[0] == '[' || strings.HasPrefix(strings.ToLower(address), "unix:") {
		return address
	}
	return loopback.String() + address[end:]
}

// addresses gives the arguments of a member of an upstream, a resolver or a set_real_ip_from, without names.
func addresses(d *syntax.Directive) (args []string) {
	for i, word := range d.Args {
		_, err := arg.Prefix(word)
		isOption := slices.ContainsFunc([]string{"valid=", "ipv4=", "ipv6="}, func(key string) bool { return strings.HasPrefix(word, key) })
		switch {
		case d.Name == "server" && strings.HasPrefix(word, "service="): // It needs a name.
		case d.Name == "server" && i > 0, d.Name == "resolver" && isOption, d.Name == "set_real_ip_from" && err == nil:
			args = append(args, word)
		default:
			args = append(args, withoutName(word))
		}
	}
	return args
}
