package fetch

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/helmpath"
	"sigs.k8s.io/yaml"
)

// A repository is an entry of the user's repositories.yaml, or a bare URL.
type repository struct {
	Name               string `json:"name"`
	URL                string `json:"url"`
	Username           string `json:"username"`
	Password           string `json:"password"`
	CertFile           string `json:"certFile"`
	KeyFile            string `json:"keyFile"`
	CAFile             string `json:"caFile"`
	Insecure           bool   `json:"insecure_skip_tls_verify"`
	PassCredentialsAll bool   `json:"pass_credentials_all"`

	address *url.URL
}

// Alias gives the name of one of the user's repositories, if that is how a dependency names its own.
func Alias(repository string) (string, bool) {
	if name, ok := strings.CutPrefix(repository, "@"); ok {
		return name, true
	}
	return strings.CutPrefix(repository, "alias:")
}

func findRepository(written string) (*repository, error) {
	added, err := addedRepositories()
	if err != nil {
		return nil, err
	}
	name, aliased := Alias(written)
	found := &repository{URL: written}
	if i := slices.IndexFunc(added, func(r repository) bool {
		return aliased && r.Name == name || strings.TrimSuffix(r.URL, "/") == strings.TrimSuffix(written, "/")
	}); i >= 0 {
		found = &added[i]
	} else if aliased {
		return nil, fmt.Errorf("no repository is called %q: add it with helm repo add", name)
	}
	found.URL = strings.TrimSuffix(found.URL, "/")
	if found.address, err = url.Parse(found.URL); err != nil || !slices.Contains([]string{"http", "https", "oci"}, found.address.Scheme) {
		return nil, errors.New("its repository is not an http, https or oci URL")
	}
	return found, nil
}

func addedRepositories() ([]repository, error) {
	name := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	var file struct {
		Repositories []repository `json:"repositories"`
	}
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil && yaml.Unmarshal(data, &file) != nil {
		err = fmt.Errorf("%s is not a list of Helm repositories", name) // The cause may quote a password.
	}
	return file.Repositories, err
}

func (r *repository) host() string { return r.address.Host }

func (r *repository) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: r.Insecure}
	if r.CertFile != "" && r.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(r.CertFile, r.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if r.CAFile != "" {
		roots, err := os.ReadFile(r.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(roots)
	}
	return config, nil
}
