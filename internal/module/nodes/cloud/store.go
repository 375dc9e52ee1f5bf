package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcerrors"
	"gocloud.dev/gcp"
	"google.golang.org/api/option"

	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// MaxFileSize is the size of the largest file that a Store reads.
const MaxFileSize = 4 << 20

const storageReadScope = "https://www.googleapis.com/auth/devstorage.read_only"

// Store reads the files under one URL of a bucket or a folder.
type Store struct {
	url, prefix, permission string
	caller                  *caller
	files                   *batcher[[]byte]
	bucket                  atomic.Pointer[blob.Bucket]
	// inRegion opens an S3 bucket again, once S3 has said where it is.
	inRegion func(region string) (*blob.Bucket, error)
}

// ParseStoreURL accepts the URLs that a Store can open. A bare path is a file URL.
func ParseStoreURL(location string) (*url.URL, error) {
	if strings.HasPrefix(location, "/") {
		return &url.URL{Scheme: "file", Path: location}, nil
	}
	u, err := url.Parse(location)
	if err == nil && u.User == nil && u.RawQuery == "" {
		if inBucket := u.Scheme == "s3" || u.Scheme == "gs"; (inBucket && u.Host != "") || (u.Scheme == "file" && u.Host == "" && u.Path != "") {
			return u, nil
		}
	}
	return nil, fmt.Errorf("%q is not a supported state store; use s3://bucket/path, gs://bucket/path or file:///path", location)
}

// OpenStore returns the Store at a URL. It works until ctx ends.
func OpenStore(ctx context.Context, location string, options Options) (*Store, error) {
	u, err := ParseStoreURL(location)
	if err != nil {
		return nil, err
	}
	s := &Store{url: strings.TrimRight(location, "/"), prefix: strings.Trim(u.Path, "/"), caller: newCaller(options, classifyBlob)}
	var bucket *blob.Bucket
	switch u.Scheme {
	case "s3":
		s.permission = "s3:GetObject and s3:ListBucket"
		bucket, err = s.openS3(ctx, u.Host, options)
	case "gs":
		s.permission = "storage.objects.get"
		bucket, err = openGCS(ctx, u.Host, options)
	default:
		s.prefix, s.permission = "", "read access"
		if bucket, err = fileblob.OpenBucket(u.Path, nil); err != nil {
			err = fmt.Errorf("%w; mount that folder in the manager, or correct configBase", err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", location, err)
	}
	s.bucket.Store(bucket)
	s.files = coalesce(ctx, s.fetch)
	return s, nil
}

// openS3 honours the variables by which kOps is pointed at another S3-compatible store.
func (s *Store) openS3(ctx context.Context, name string, options Options) (*blob.Bucket, error) {
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, err
	}
	if id := os.Getenv("S3_ACCESS_KEY_ID"); id != "" {
		settings.Credentials = credentials.NewStaticCredentialsProvider(id, os.Getenv("S3_SECRET_ACCESS_KEY"), "")
	}
	s.inRegion = func(region string) (*blob.Bucket, error) {
		return s3blob.OpenBucket(ctx, s3.NewFromConfig(settings, func(o *s3.Options) {
			o.Region, o.Retryer, o.DisableLogOutputChecksumValidationSkipped = region, aws.NopRetryer{}, true
			if endpoint := cmp.Or(options.StoreEndpoint, os.Getenv("S3_ENDPOINT")); endpoint != "" {
				if !strings.Contains(endpoint, "://") {
					endpoint = "https://" + endpoint
				}
				o.BaseEndpoint = &endpoint
			}
			o.UsePathStyle = o.BaseEndpoint != nil
		}), name, nil)
	}
	return s.inRegion(cmp.Or(os.Getenv("S3_REGION"), options.Region, settings.Region, "us-east-1"))
}

func openGCS(ctx context.Context, name string, options Options) (*blob.Bucket, error) {
	client, _, err := googleClient(ctx, storageReadScope, options.CallTimeout)
	if err != nil {
		return nil, err
	}
	settings := append(googleEndpoint(options.StoreEndpoint, "/storage/v1/"), option.WithHTTPClient(client))
	return gcsblob.OpenBucket(ctx, &gcp.HTTPClient{Client: *client}, name, &gcsblob.Options{ClientOptions: settings})
}

// URL locates a file of the store, for a message.
func (s *Store) URL(name string) string { return s.url + "/" + name }

// Read returns a file as it is now. The result is shared, so it must not be changed.
func (s *Store) Read(ctx context.Context, name string) ([]byte, error) {
	if !fs.ValidPath(name) {
		return nil, condition.Blocked(ReasonBadFile, "%q is not a path within %s", name, s.url)
	}
	content, err := s.files.get(ctx, name)
	switch {
	case errors.Is(err, errMissing):
		return nil, condition.Blocked(ReasonBadFile, "%s does not exist; restore it, or correct configBase", s.URL(name))
	case len(content) > MaxFileSize:
		return nil, condition.Blocked(ReasonBadFile, "%s is larger than %d MiB; check that it is a file that kOps wrote", s.URL(name), MaxFileSize>>20)
	}
	return content, err
}

func (s *Store) fetch(ctx context.Context, name string) (content []byte, err error) {
	err = s.caller.call(ctx, "GetObject", s.permission+" on "+s.url, func(ctx context.Context) (err error) {
		content, err = s.download(ctx, name)
		if region := bucketRegion(err); region != "" && s.inRegion != nil {
			bucket, openErr := s.inRegion(region)
			if openErr != nil {
				return openErr
			}
			s.bucket.Store(bucket)
			content, err = s.download(ctx, name)
		}
		return err
	})
	return content, err
}

func (s *Store) download(ctx context.Context, name string) ([]byte, error) {
	reader, err := s.bucket.Load().NewReader(ctx, path.Join(s.prefix, name), nil)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(io.LimitReader(reader, MaxFileSize+1))
}

// bucketRegion returns the region to which S3 redirects. One store often serves clusters in several.
func bucketRegion(err error) string {
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || response.HTTPStatusCode() != http.StatusMovedPermanently {
		return ""
	}
	return response.Response.Header.Get("X-Amz-Bucket-Region")
}

// classifyBlob asks the vendors first: the blob library reports Google's denials as missing files.
func classifyBlob(err error) outcome {
	for _, classify := range []func(error) outcome{classifyAWS, classifyGoogle} {
		if result := classify(err); result != failed {
			return result
		}
	}
	_, fromAWS := errors.AsType[*smithyhttp.ResponseError](err)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return denied
	case !fromAWS && gcerrors.Code(err) == gcerrors.NotFound:
		return missing
	default:
		return failed
	}
}
