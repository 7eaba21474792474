package stage

import (
	"path"
	"reflect"
	"strings"
	"testing"
)

var layout = Layout{Token: "tok", Dir: "conf/prod"}

func TestTopLeadsFromTheWorkingFolderToTheTop(t *testing.T) {
	for _, dir := range []string{".", "conf", "conf/prod"} {
		l := Layout{Token: "tok", Dir: dir}
		if got := path.Join(l.WorkDir(), l.Top()); got != "." {
			t.Errorf("from %s it leads to %s", dir, got)
		}
	}
}

func TestPlaceNeverLeavesTheTop(t *testing.T) {
	for name, want := range map[string]string{
		"html/a": "tok/conf/prod/html/a", "/srv//a/": "srv/a", "../../../../../etc": "etc", "/..": ".",
	} {
		if got := layout.Place(name); got != want {
			t.Errorf("%s is at %s, want %s", name, got, want)
		}
	}
}

const sample = `[error] 7#7: *1 invalid local address "tok<proxy 0 http://auth" while connecting
tok>"10.0.0.1:80 : unix:/a"/auth"/"-"html/auth"-"0"-"
[error] 7#7: *1 "html/a b/index.html" is not found (2: No such file or directory)
[error] 7#7: *1 invalid local address "tok<grpc 35 a:1 b:2" while connecting
tok>"-"/\x22"/\x22"-"html/\xFF"-"35"::1"
`

func TestLogIsReadBack(t *testing.T) {
	log := Log{layout, sample}
	if call, _ := log.LastCall(); !reflect.DeepEqual(call, Call{Protocol: "grpc", URLs: []string{"a:1", "b:2"}}) {
		t.Errorf("the last call is %+v", call)
	}
	want := []Entry{
		{Subrequest: true, Peers: []string{"10.0.0.1:80", "unix:/a"}, Filename: "html/auth"},
		{Peers: []string{""}, Returned: true, Filename: "html/\xff", Client: "::1"},
	}
	if got := log.Entries(); !reflect.DeepEqual(got, want) {
		t.Errorf("the entries are %+v", got)
	}
	if file, _ := log.Missed("html/a b/"); file != "html/a b/index.html" {
		t.Errorf("the file missed is %q", file)
	}
}

func FuzzLog(f *testing.F) {
	f.Add(sample, "html/a b/")
	f.Fuzz(func(t *testing.T, text, asked string) {
		log := Log{layout, text}
		log.LastCall()
		log.Crash()
		if entries := log.Entries(); len(entries) > strings.Count(text, "tok>") {
			t.Errorf("%d entries", len(entries))
		}
		if file, ok := log.Missed(asked); ok && !strings.HasPrefix(file, asked) {
			t.Errorf("%q was missed at %q", file, asked)
		}
	})
}
