package strset

import (
	"fmt"
	"strings"
	"testing"
)

// A workload builds sets of the size that large configs need, and checks the answers.
type workload struct {
	name string
	run  func(k kit)
}

var workloads = []workload{
	{"300 regex locations", func(k kit) { k.locations(300) }},
	{"600 user agents", kit.userAgents},
	{"600 user agents in one regex", kit.oneAlternation},
	{"40 attack patterns in one regex", kit.loopsInBranches},
	{"2000 literals and suffixes", kit.hosts},
	{"50000 ranges", kit.addresses},
	{"counted repeats", kit.counts},
	{"six arguments", kit.arguments},
}

func TestLargeSetsAreDecided(t *testing.T) {
	for _, w := range workloads {
		t.Run(w.name, func(t *testing.T) { w.run(newKit(t)) })
	}
}

func BenchmarkWorkload(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			for b.Loop() {
				w.run(newKit(b))
			}
		})
	}
}

// BenchmarkMember asks a new question each time, about sets that have been used before.
func BenchmarkMember(b *testing.B) {
	for _, count := range []int{10, 300} {
		b.Run(fmt.Sprint(count, " negated regexes"), func(b *testing.B) {
			k := newKit(b)
			rest := k.locations(count).And(k.re(`\.json$`))
			for i := 0; b.Loop(); i++ {
				k.inhabited(rest.And(k.Prefixes(fmt.Sprintf("/shop/%d/", i))))
			}
		})
	}
}

func (k kit) inhabited(s Set) string {
	k.tb.Helper()
	w, ok, err := s.Member()
	if !ok || !s.Has(w) {
		k.tb.Fatalf("got %q, %t, %v; want a member", w, ok, err)
	}
	return w
}

func (k kit) empty(s Set) {
	k.tb.Helper()
	if w, ok, err := s.Member(); ok || err != nil {
		k.tb.Fatalf("got %q, %t, %v; want a proof of emptiness", w, ok, err)
	}
}

// name makes distinct words of which none holds another.
func name(i int) string {
	letters := fmt.Appendf(nil, "%06d", i*7919%1000000)
	for j, digit := range letters {
		letters[j] = 'a' + (digit-'0'+byte(5*j))%26
	}
	return string(letters)
}

// locations finds a path for each of count regexes that the earlier ones do not take, and returns what is left.
func (k kit) locations(count int) Set {
	shapes := []string{`^/%s/(\d+)/(.*)$`, `(?i)\.(%s|gif|png)$`, `/%s/[^/]+\.php(/|$)`, `^/(?!admin)\w+/%s`}
	rest := k.paths().Minus(k.Prefixes("/static/", "/img/"))
	for i := range count {
		location := k.re(fmt.Sprintf(shapes[i%len(shapes)], name(i)))
		k.inhabited(rest.And(location))
		rest = rest.Minus(location)
	}
	k.empty(rest.And(k.re(`/x\.gif$`)))
	return rest
}

func (k kit) userAgents() {
	var bots []Set
	for i := range 600 {
		bots = append(bots, k.re(`(?i)\b`+name(i)+`\b`))
	}
	before, after := k.Any(bots[1:]...), k.Any(bots...)
	k.empty(before.Minus(after))
	k.empty(after.And(k.Literals("curl/8.5.0")))
	k.inhabited(k.Prefixes("Mozilla/").Minus(after))
	if w := k.inhabited(after.Minus(before)); w != name(0) {
		k.tb.Fatalf("got %q", w)
	}
}

func branches(count int, branch func(i int) string) string {
	list := make([]string, count)
	for i := range list {
		list[i] = branch(i + 1)
	}
	return strings.Join(list, "|")
}

func (k kit) oneAlternation() {
	list := branches(599, name)
	before, after := k.re("(?i)("+list+")"), k.re("(?i)("+list+"|"+name(0)+")")
	k.inhabited(after.Minus(before))
	k.empty(before.Minus(after))
}

func (k kit) loopsInBranches() {
	list := branches(39, func(i int) string { return name(i) + ".*" + name(i+100) })
	before, after := k.re("("+list+`)\(`), k.re("("+list+`|concat.*)\(`)
	k.inhabited(after.Minus(before))
	k.empty(before.Minus(after))
}

func (k kit) hosts() {
	var names []string
	for i := range 2000 {
		names = append(names, "."+name(i)+".example")
	}
	valid := k.re(`^[a-z0-9.-]+\z`)
	for _, table := range []func(...string) Set{k.Literals, k.Suffixes} {
		before, after := table(names[1:]...), table(names...)
		k.empty(valid.And(before).Minus(after))
		k.inhabited(valid.And(after).Minus(before))
		k.inhabited(valid.And(k.Suffixes(".example")).Minus(after))
	}
}

func (k kit) addresses() {
	var blocks []Set
	for i := range 50000 {
		blocks = append(blocks, k.Range(fmt.Sprintf("%06x00", i*301), fmt.Sprintf("%06xff", i*301)))
	}
	valid := k.re(`^[0-9a-f]{8}\z`)
	before, after := k.Any(blocks[:49999]...), k.Any(blocks...)
	k.empty(valid.And(before).Minus(after))
	for want, s := range map[string]Set{"e5a3e300": after.Minus(before), "00000100": after.Not(), "00000000": after} {
		if got, _, err := valid.And(s).Least(); got != want {
			k.tb.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
}

func (k kit) counts() {
	k.empty(k.re(`^/[a-z]{1,255}$`).Minus(k.re(`^/\w{1,255}$`)))
	k.empty(k.paths().And(k.re(`/[^/]{1,255}\.php$`)).Minus(k.re(`\.php`)))
	k.inhabited(k.re(`^/[a-z]+$`).Minus(k.re(`^/\w{1,255}$`)))
	k.inhabited(k.group1(`^/(\w{1,255})(.*)`, k.Suffixes("z")).And(k.re(`^.{300}`)))
}

func (k kit) arguments() {
	argument := func(name string, text Set) Set { return k.group1(`(?i)(?:^|&)`+name+`=([^&]*)`, text) }
	query := k.All()
	for i, name := range []string{"id", "page", "lang", "token", "debug", "format"} {
		query = query.And(argument(name, []Set{k.Literals("on"), k.re(`^\d+$`), k.Literals("").Not()}[i%3]))
	}
	if w := k.inhabited(query); len(w) > len("id=on&page=1&lang=x&token=on&debug=1&format=x") {
		k.tb.Fatalf("%q is too long", w)
	}
	k.empty(query.And(argument("token", k.Literals("off"))))
	k.empty(query.Minus(argument("page", k.re(`\d`))))
}
