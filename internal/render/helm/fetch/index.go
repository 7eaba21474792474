package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"
)

// maxDownload is the most that Helm lets a chart unpack to, and several times the largest index.
const maxDownload = 100 << 20

// A release is one version of a chart in an index.yaml.
type release struct {
	Version, Digest string
	URLs            []string
}

func (r *repository) fromIndex(ctx context.Context, client *http.Client, ref Ref) ([]byte, error) {
	indexURL := r.address.JoinPath("index.yaml")
	data, err := r.get(ctx, client, indexURL)
	if err != nil {
		return nil, err
	}
	var index struct{ Entries map[string][]release }
	if yaml.Unmarshal(data, &index) != nil {
		return nil, fmt.Errorf("%s gives no index of charts", r.host())
	}
	found, err := newest(index.Entries[ref.Name], ref.Version)
	if err != nil {
		return nil, err
	}
	address, err := indexURL.Parse(found.URLs[0])
	if err != nil {
		return nil, err
	}
	if address.Scheme == "oci" {
		chart, _, _ := strings.Cut(address.Path, ":")
		return pull(client, address.Host, chart, Ref{Version: found.Version})
	}
	if data, err = r.get(ctx, client, address); err != nil {
		return nil, err
	}
	if digest := strings.TrimPrefix(found.Digest, "sha256:"); digest != "" && digest != fmt.Sprintf("%x", sha256.Sum256(data)) {
		return nil, errors.New("the archive does not have the digest that the index gives")
	}
	return data, nil
}

// newest gives the release with a version, or else the highest in a range.
func newest(releases []release, wanted string) (best release, _ error) {
	constraint, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	if err != nil {
		return best, fmt.Errorf("%q is neither a version nor a range", wanted)
	}
	var highest *semver.Version
	for _, r := range releases {
		version, err := semver.NewVersion(r.Version)
		switch {
		case err != nil || len(r.URLs) == 0:
		case r.Version == wanted:
			return r, nil
		case constraint.Check(version) && (highest == nil || version.GreaterThan(highest)):
			best, highest = r, version
		}
	}
	if highest == nil {
		return best, errors.New("the repository has no such version")
	}
	return best, nil
}

func (r *repository) get(ctx context.Context, client *http.Client, address *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	if r.Username != "" && (r.PassCredentialsAll || address.Scheme == r.address.Scheme && address.Host == r.host()) {
		request.SetBasicAuth(r.Username, r.Password)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %d %s", address.Host, response.StatusCode, http.StatusText(response.StatusCode))
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, maxDownload))
}
