package kube

import (
	"fmt"
	"strings"
	"testing"
)

func object(t *testing.T, kind, fields string) *Object {
	t.Helper()
	return &Object{Node: document(t, "{apiVersion: v1, kind: "+kind+", "+fields+"}")}
}

func TestAccessorsTakeWhatIsAbsentOrOfAnotherType(t *testing.T) {
	root := document(t, "a:\n  b: null\n  c: [1]\nd: '1'\n")
	for _, n := range []*Node{nil, root.Get("a", "b"), root.Get("a", "c", "x"), root.Get("d", "x")} {
		_, isInt := n.Int()
		if n != nil || isInt || n.True() || n.String() != "" || n.Items() != nil || n.Fields() != nil || n.Find("a", "") != nil || n.Plain() != nil || n.Text().Data != "" {
			t.Errorf("%+v is not absent", n)
		}
	}
	if _, isInt := root.Get("d").Int(); isInt || root.Get("a").Field("b") == nil || root.Get("a").Items() != nil {
		t.Error("a string is a number, a null is no field, or a mapping has items")
	}
	if got := root.Nearest("a", "c", "x", "y").Line; got != 3 {
		t.Errorf("an absent field would go at line %d", got)
	}
}

func TestEntries(t *testing.T) {
	for _, c := range []struct{ name, kind, fields, want string }{
		{"binary keys are decoded, and all are sorted", "ConfigMap", "data: {b: x}, binaryData: {a: eQ==}", "a=y b=x"},
		{"stringData wins", "Secret", "data: {a: eQ==}, stringData: {a: x}", "a=x"},
		{"base64 may be wrapped", "Secret", `data: {a: "eHh4\neHh4\n"}`, "a=xxxxxx"},
		{"a null is empty", "Secret", "data: {a: null}", "a="},
		{"what is not base64 has no text", "Secret", "data: {a: 'eHh4 ENC[x]'}", "a=?"},
	} {
		var got []string
		for _, e := range object(t, c.kind, c.fields).Entries() {
			if got = append(got, e.Node.Key+"="+e.Text.Data); e.Undecodable {
				got[len(got)-1] += "?"
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q", c.name, got)
		}
	}
}

func TestFindPrefersTheNamespaceAndThenTheLast(t *testing.T) {
	in := func(namespace string) *Object {
		return object(t, "A", "metadata: {name: a, namespace: '"+namespace+"'}")
	}
	all := []*Object{in("shop"), in("shop"), in(""), in("edge")}
	set := NewSet(all)
	for namespace, want := range map[string]*Object{"shop": all[1], "edge": all[3], "other": all[2], "": all[2]} {
		if got := set.Find("A", namespace, "a"); got != want {
			t.Errorf("from %q it finds %s", namespace, got.ID())
		}
	}
	if NewSet(all[:1]).Find("A", "edge", "a") != nil || (*Set)(nil).Find("A", "", "a") != nil {
		t.Error("it finds what is not there")
	}
}

func TestReferences(t *testing.T) {
	pod := PodOf(object(t, "CronJob", `spec: {jobTemplate: {spec: {template: {spec: {
		volumes: [
		  {configMap: {name: a, items: [{key: k}]}}, {secret: {secretName: b, optional: true}},
		  {projected: {sources: [{secret: {name: c}}, {downwardAPI: {}}]}}],
		initContainers: [{envFrom: [{configMapRef: {name: d}}]}],
		containers: [{env: [{value: x}, {valueFrom: {secretKeyRef: {name: e, key: k}}}]}]}}}}}`))
	var got []string
	for _, r := range pod.References() {
		got = append(got, fmt.Sprintf("%s/%s%s optional=%t volume=%t", r.Kind, r.Name, r.Keys, r.Optional, r.Volume != nil))
	}
	want := []string{
		"ConfigMap/a[k] optional=false volume=true", "Secret/b[] optional=true volume=true", "Secret/c[] optional=false volume=true",
		"ConfigMap/d[] optional=false volume=false", "Secret/e[k] optional=false volume=false",
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %q", got)
	}
	if PodOf(object(t, "Service", "spec: {}")) != nil || PodOf(object(t, "Deployment", "spec: {}")) != nil {
		t.Error("an object without a template has pods")
	}
}

func TestSelector(t *testing.T) {
	selector := SelectorOf(document(t, `{matchLabels: {a: x}, matchExpressions: [
		{key: b, operator: In, values: [x, z]}, {key: c, operator: NotIn, values: [x]}, {key: d, operator: Exists}, {key: e, operator: DoesNotExist}]}`))
	for labels, unmet := range map[string]string{
		"{a: x, b: z, d: ''}":      "",
		"{a: z, b: w, c: x, e: x}": "a=x,b in (x,z),c notin (x),d,!e",
	} {
		if n := document(t, labels); selector.Unmet(n).String() != unmet || selector.Matches(n) != (unmet == "") {
			t.Errorf("%s does not meet %s", labels, selector.Unmet(n))
		}
	}
}
