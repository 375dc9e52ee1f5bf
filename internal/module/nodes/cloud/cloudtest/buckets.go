package cloudtest

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Buckets is a stand-in for reading objects. S3 and Cloud Storage share the form of that request.
type Buckets struct {
	Server
	objects map[string]string
	region  string
}

// NewBuckets starts a store with no objects.
func NewBuckets() *Buckets {
	b := &Buckets{objects: map[string]string{}, region: Region}
	b.start(http.HandlerFunc(b.serve))
	return b
}

// Put adds or replaces the object at bucket/key.
func (b *Buckets) Put(path, content string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.objects[path] = content
}

// MoveTo makes S3 redirect the requests that are signed for any other region.
func (b *Buckets) MoveTo(region string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.region = region
}

func (b *Buckets) serve(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimPrefix(r.URL.Path, "/")
	mishap := b.receive(r, signedForAWS(r) || signedForGoogle(r), "GetObject", path)
	b.mu.Lock()
	content, exists := b.objects[path]
	region := b.region
	b.mu.Unlock()
	switch {
	case mishap == Throttle:
		bucketError(w, http.StatusServiceUnavailable, "SlowDown")
	case mishap == Deny:
		bucketError(w, http.StatusForbidden, "AccessDenied")
	case mishap == Fail:
		bucketError(w, http.StatusInternalServerError, "InternalError")
	case signedForAWS(r) && !strings.Contains(r.Header.Get("Authorization"), "/"+region+"/"):
		w.Header().Set("X-Amz-Bucket-Region", region)
		bucketError(w, http.StatusMovedPermanently, "PermanentRedirect")
	case !exists:
		bucketError(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		fmt.Fprint(w, content)
	}
}

func bucketError(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>from the stand-in</Message></Error>", code)
}
