package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/keeper"
	"github.com/ngxproof/ngxproof/internal/source"
)

// usualFolders are where images keep nginx when it is not on their PATH.
var usualFolders = []string{"/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/nginx/sbin", "/opt/bitnami/nginx/sbin", "/usr/local/openresty/nginx/sbin"}

// An Image is the files of a container image.
type Image struct {
	// Dir is the absolute folder that holds them, and Name the image's reference with its digest.
	Dir, Name string
	// Path is the folders in which the image looks for programs.
	Path []string
}

// InImage gives the nginx of an image. It only ever runs in namespaces, with the image's files in place
// of this machine's, so the error wraps ErrNoNamespaces where there are none.
func InImage(ctx context.Context, image Image) (*Binary, error) {
	bin, err := describeImage(ctx, image)
	if err != nil {
		return nil, fmt.Errorf("the nginx of %s: %w", image.Name, err)
	}
	return bin, nil
}

func describeImage(ctx context.Context, image Image) (_ *Binary, err error) {
	bin := &Binary{image: &image, identity: image.Name}
	if bin.Path, err = findIn(image); err != nil {
		return nil, err
	}
	k, _, err := startKeeper(ctx, bin, keeper.Setup{Layout: trialLayout})
	if err != nil {
		return nil, err
	}
	output, err := k.Describe(ctx)
	if err := errors.Join(err, k.Close()); err != nil {
		return nil, fmt.Errorf("run %s -V: %w", bin.Path, err)
	}
	return bin, bin.learn([]byte(output))
}

// findIn gives the path of nginx in an image, whose absolute links lead to its own files.
func findIn(image Image) (string, error) {
	root, err := os.OpenRoot(image.Dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	inImage := func(_, target string) (string, bool) { return strings.TrimLeft(target, "/"), true }
	for _, folder := range slices.Concat(image.Path, usualFolders) {
		name, info, err := source.Follow(root.FS(), path.Join("/", folder, "nginx")[1:], inImage)
		if err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0 {
			return "/" + name, nil
		}
	}
	return "", errors.New("the image has no program of that name on its PATH, nor in the usual folders")
}
