package release

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// refName is the annotation under which an OCI layout names an image.
const refName = "org.opencontainers.image.ref.name"

// Build describes the image to make from the last stage of a Dockerfile.
type Build struct {
	Dockerfile string
	// Context holds what the stage copies, with or without --from=dist.
	Context string
	// Tag is the image's full name.
	Tag string
	// Platforms are such as linux/arm64.
	Platforms []string
	Args      map[string]string
	// Time is that of the image and of every file in it.
	Time time.Time
}

// Image is a named image for one or more platforms.
type Image struct {
	Tag   name.Tag
	Index v1.ImageIndex
}

// Run builds the image, in memory.
func (b Build) Run() (*Image, error) {
	tag, err := name.NewTag(b.Tag, name.StrictValidation)
	if err != nil {
		return nil, fmt.Errorf("image name %q: %w; write it as registry/repository:tag", b.Tag, err)
	}
	if len(b.Platforms) == 0 {
		return nil, fmt.Errorf("image %s has no platform; name one, such as linux/amd64", tag)
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, text := range b.Platforms {
		platform, err := v1.ParsePlatform(text)
		if err != nil || platform.Architecture == "" {
			return nil, fmt.Errorf("%q is not a platform; write one such as linux/amd64", text)
		}
		image, err := b.forPlatform(platform)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return &Image{Tag: tag, Index: index}, nil
}

func (b Build) forPlatform(platform *v1.Platform) (v1.Image, error) {
	args := map[string]string{"TARGETOS": platform.OS, "TARGETARCH": platform.Architecture}
	maps.Copy(args, b.Args)
	stage, err := parseLastStage(b.Dockerfile, args)
	if err != nil {
		return nil, err
	}
	created := v1.Time{Time: b.Time.UTC()}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: created, Config: stage.config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	image = mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON)
	for _, step := range stage.copies {
		layer, err := b.layer(step)
		if err != nil {
			return nil, fmt.Errorf("%s: copying %s: %w", b.Dockerfile, step.source, err)
		}
		history := v1.History{Created: created, CreatedBy: "COPY " + step.source + " " + step.target}
		if image, err = mutate.Append(image, mutate.Addendum{Layer: layer, History: history}); err != nil {
			return nil, err
		}
	}
	return image, nil
}

func (b Build) layer(step copyStep) (v1.Layer, error) {
	data, err := tarOf(b.Time, copyStep{source: filepath.Join(b.Context, step.source), target: step.target})
	if err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(gzip.DefaultCompression), tarball.WithCompressedCaching)
}

// Save makes dir an OCI layout that holds this image alone.
func (i *Image) Save(dir string) error {
	if _, err := layout.FromPath(dir); err == nil {
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	path, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	return path.AppendIndex(i.Index, layout.WithAnnotations(map[string]string{refName: i.Tag.String()}))
}

// Load reads what Save wrote.
func Load(dir string) (*Image, error) {
	outer, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	manifest, err := outer.IndexManifest()
	if err != nil {
		return nil, err
	}
	if len(manifest.Manifests) != 1 {
		return nil, fmt.Errorf("%s holds %d images, not one; build it again", dir, len(manifest.Manifests))
	}
	tag, err := name.NewTag(manifest.Manifests[0].Annotations[refName], name.StrictValidation)
	if err != nil {
		return nil, fmt.Errorf("%s does not name its image: %w", dir, err)
	}
	index, err := outer.ImageIndex(manifest.Manifests[0].Digest)
	return &Image{Tag: tag, Index: index}, err
}

// Pinned returns the image's name by digest.
func (i *Image) Pinned() (string, error) {
	digest, err := i.Index.Digest()
	return i.Tag.Digest(digest.String()).String(), err
}

// Push uploads the image, with the credentials of docker or podman login.
func (i *Image) Push(ctx context.Context) error {
	if err := remote.WriteIndex(i.Tag, i.Index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", i.Tag, err)
	}
	return nil
}
