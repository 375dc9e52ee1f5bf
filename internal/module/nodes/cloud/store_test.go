package cloud

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

var _ = Describe("A state store", func() {
	var buckets *cloudtest.Buckets
	BeforeEach(func() {
		buckets = cloudtest.NewBuckets()
		DeferCleanup(buckets.Close)
		buckets.Put("state/prod/instancegroup/nodes", "first")
	})
	openStore := func(location string, options Options) *Store {
		GinkgoHelper()
		store, err := OpenStore(GinkgoT().Context(), location, options)
		Expect(err).NotTo(HaveOccurred())
		return store
	}

	DescribeTableSubtree("in a bucket",
		func(location, permission string) {
			It("gives a file as it is now", func(ctx SpecContext) {
				store := openStore(location, at(buckets.URL))
				Expect(store.Read(ctx, "instancegroup/nodes")).To(BeEquivalentTo("first"))
				buckets.Put("state/prod/instancegroup/nodes", "second")
				Expect(store.Read(ctx, "instancegroup/nodes")).To(BeEquivalentTo("second"))
			})
			It("tells a missing file from a denial", func(ctx SpecContext) {
				store := openStore(location, at(buckets.URL))
				Expect(store.Read(ctx, "absent")).Error().To(failWith(ReasonBadFile, "://state/prod/absent does not exist"))
				buckets.Inject(cloudtest.Always(cloudtest.Deny))
				Expect(store.Read(ctx, "absent")).Error().To(failWith(ReasonDenied, permission))
			})
			It("rides out brief throttling", func(ctx SpecContext) {
				buckets.Inject(cloudtest.First(1, cloudtest.Throttle))
				Expect(openStore(location, at(buckets.URL)).Read(ctx, "instancegroup/nodes")).To(BeEquivalentTo("first"))
			})
			It("gives up on a read that never returns", func(ctx SpecContext) {
				buckets.Inject(cloudtest.Always(cloudtest.Hang))
				options := at(buckets.URL)
				options.CallTimeout = 100 * time.Millisecond
				Expect(openStore(location, options).Read(ctx, "instancegroup/nodes")).Error().To(failWith(ReasonUnavailable, "no answer"))
			})
		},
		Entry("of S3", "s3://state/prod", "s3:GetObject"),
		Entry("of Cloud Storage", "gs://state/prod/", "storage.objects.get"),
	)

	It("follows S3 to the bucket's region, and stays there", func(ctx SpecContext) {
		buckets.MoveTo("eu-test-1")
		store := openStore("s3://state/prod", at(buckets.URL))
		for range 2 {
			Expect(store.Read(ctx, "instancegroup/nodes")).To(BeEquivalentTo("first"))
		}
		Expect(buckets.Calls()).To(HaveLen(3))
	})

	It("takes an S3-compatible store from the variables of kOps", func(ctx SpecContext) {
		buckets.MoveTo("rack-7")
		for name, value := range map[string]string{
			"AWS_ACCESS_KEY_ID": "for-ec2", "S3_ENDPOINT": buckets.URL, "S3_REGION": "rack-7",
			"S3_ACCESS_KEY_ID": cloudtest.AccessKeyID, "S3_SECRET_ACCESS_KEY": cloudtest.SecretAccessKey,
		} {
			GinkgoT().Setenv(name, value)
		}
		Expect(openStore("s3://state/prod", at("")).Read(ctx, "instancegroup/nodes")).To(BeEquivalentTo("first"))
		Expect(buckets.Calls()).To(HaveLen(1))
	})

	It("reads a folder, and nothing outside it or past the limit", func(ctx SpecContext) {
		dir := GinkgoT().TempDir()
		Expect(os.Mkdir(filepath.Join(dir, "prod"), 0o700)).To(Succeed())
		for name, content := range map[string]string{"prod/file": "inside", "secret": "outside", "prod/huge": strings.Repeat("x", MaxFileSize+1)} {
			Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
		}
		Expect(openStore(dir+"/prod", at(buckets.URL)).Read(ctx, "file")).To(BeEquivalentTo("inside"))
		store := openStore("file://"+dir+"/prod", at(buckets.URL))
		Expect(store.Read(ctx, "file")).To(BeEquivalentTo("inside"))
		Expect(store.Read(ctx, "../secret")).Error().To(failWith(ReasonBadFile, "not a path within"))
		Expect(store.Read(ctx, "absent")).Error().To(failWith(ReasonBadFile, "does not exist"))
		Expect(store.Read(ctx, "huge")).Error().To(failWith(ReasonBadFile, "larger than 4 MiB"))
		Expect(OpenStore(ctx, dir+"/absent", at(buckets.URL))).Error().To(MatchError(ContainSubstring("mount that folder")))
	})

	It("refuses other URLs", func() {
		for _, location := range []string{"", "azureblob://state/prod", "s3://", "s3://state/prod?endpoint=x", "file://state/prod", "state/prod"} {
			Expect(ParseStoreURL(location)).Error().To(MatchError(ContainSubstring("use s3://bucket/path")), location)
		}
	})
})
