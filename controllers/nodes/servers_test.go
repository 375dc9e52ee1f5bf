package nodes

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

const loopback = "127.0.0.1"

func freePort() string {
	GinkgoHelper()
	listener, err := net.Listen("tcp", loopback+":0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// serve runs a program in dir until the spec ends.
func serve(dir, program string, args ...string) {
	GinkgoHelper()
	command := exec.Command(program, args...)
	command.Dir, command.Env = dir, []string{"HOME=" + dir}
	session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait(time.Minute) })
}

func writeFile(dir, name, content string) {
	GinkgoHelper()
	Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
}

var _ = Describe("With real servers", Label("servers"), func() {
	BeforeEach(func() {
		if os.Getenv("NEARSIDE_SERVERS") == "" {
			Skip("run `make test-nodes-servers`")
		}
	})

	It("reads a state store in SeaweedFS", func(ctx SpecContext) {
		dir, port := GinkgoT().TempDir(), freePort()
		writeFile(dir, "s3.json", fmt.Sprintf(`{"identities":[{"name":"nodes","actions":["Admin","Read","Write","List"],"credentials":[{"accessKey":%q,"secretKey":%q}]}]}`,
			cloudtest.AccessKeyID, cloudtest.SecretAccessKey))
		args := []string{
			"server", "-dir=" + dir, "-ip=" + loopback, "-ip.bind=" + loopback, "-master.telemetry=false", "-master.volumeSizeLimitMB=16",
			"-s3", "-s3.config=s3.json", "-s3.port=" + port, "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
		}
		for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
			args = append(args, "-"+flag+"="+freePort())
		}
		serve(dir, "weed", args...)

		endpoint := "http://" + net.JoinHostPort(loopback, port)
		writer := s3.New(s3.Options{
			Region: cloudtest.Region, BaseEndpoint: &endpoint, UsePathStyle: true,
			Credentials: credentials.NewStaticCredentialsProvider(cloudtest.AccessKeyID, cloudtest.SecretAccessKey, ""),
		})
		Eventually(writer.CreateBucket, 3*time.Minute).WithArguments(ctx, &s3.CreateBucketInput{Bucket: new("state")}).ShouldNot(BeNil())
		followsStore(ctx, "s3://state/prod", endpoint, func(name, content string) {
			Eventually(func() (*s3.PutObjectOutput, error) {
				return writer.PutObject(ctx, &s3.PutObjectInput{Bucket: new("state"), Key: new("prod/" + name), Body: strings.NewReader(content)})
			}).ShouldNot(BeNil())
		})

		GinkgoT().Setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
		store, err := cloud.OpenStore(ctx, "s3://state/prod", cloud.Options{Region: cloudtest.Region, StoreEndpoint: endpoint, CallTimeout: time.Minute, CallsPerSecond: 5})
		Expect(err).NotTo(HaveOccurred())
		Expect(store.Read(ctx, "cluster-completed.spec")).Error().To(MatchError(ContainSubstring("check the manager's cloud credentials, and grant them s3:GetObject")))
	})

	It("has its names resolved by CoreDNS", func(ctx SpecContext) {
		dir, port := GinkgoT().TempDir(), freePort()
		writeFile(dir, "hosts", "")
		writeFile(dir, "Corefile", fmt.Sprintf(".:%s {\n bind %s\n hosts hosts k8s.local {\n  ttl 30\n  reload 1s\n }\n}\n", port, loopback))
		serve(dir, "coredns", "-conf", "Corefile")
		resolver := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, net.JoinHostPort(loopback, port))
		}}
		// resolve first copies the key to the file, as the kubelet would.
		resolve := func(name string) ([]string, error) {
			data, err := coreDNSData(ctx)
			if err != nil {
				return nil, err
			}
			writeFile(dir, "hosts", data["hosts"])
			return resolver.LookupHost(ctx, name+".internal."+clusterName+".")
		}

		installCoreDNS(ctx)
		start(ctx, hostsOnly)
		four := create(ctx, slice(metav1.NamespaceSystem, "api", "10.0.0.5", "10.0.0.6!"))
		create(ctx, slice(metav1.NamespaceSystem, "api", "2001:db8::5"))
		create(ctx, slice(metav1.NamespaceSystem, "main.etcd", "10.0.0.5"))
		Eventually(resolve).WithArguments("api").Should(ConsistOf("10.0.0.5", "2001:db8::5"))
		Eventually(resolve).WithArguments("main.etcd").Should(ConsistOf("10.0.0.5"))
		Expect(admin.Delete(ctx, four)).To(Succeed())
		Eventually(resolve).WithArguments("api").Should(ConsistOf("2001:db8::5"))
	})
})
