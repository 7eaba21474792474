package kube

import (
	"slices"
	"strings"
	"testing"
)

func TestSecretValuesLeaveOutWhatIsPublicOrCommon(t *testing.T) {
	text := func(key, value string) *Node { return &Node{Key: key, Type: String, Value: value} }
	secret := &Object{Node: &Node{Type: Map, Children: []*Node{
		text("apiVersion", "v1"), text("kind", "Secret"),
		{Key: "data", Type: Map, Children: []*Node{text("password", "dmlhZHVjdC00MQo=")}},
		{Key: "stringData", Type: Map, Children: []*Node{text("username", "shop-application"), text("token", "admin")}},
	}}}
	want := []string{"dmlhZHVjdC00MQ==", "dmlhZHVjdC00MQo=", "viaduct-41"}
	if got := NewSet([]*Object{secret}).SecretValues(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRedactedHidesTheValuesOfAMalformedSecret(t *testing.T) {
	for _, rest := range []string{"stringData: {a: hunter2}", "stringdata: {a: hunter2}", "stringData:\na: hunter2", "metadata: {data: {a: hunter2}}"} {
		secret := &Object{Node: document(t, "apiVersion: v1\nkind: Secret\n"+rest)}
		secret.Redacted(strings.Clone).Walk(func(n *Node) {
			if n.Value == "hunter2" {
				t.Errorf("%q shows its value", rest)
			}
		})
	}
}
