package cloudtest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The account that the stand-ins serve.
const (
	Region          = "us-test-1"
	Project         = "test-project"
	AccessKeyID     = "AKIDSTANDIN"
	SecretAccessKey = "stand-in-secret"

	googleToken = "stand-in-token"
)

// Sandbox keeps the vendors' libraries away from real clouds and metadata services. Its
// environment gives them static credentials, and leads all that they might look up to itself.
// Its Calls are such strays.
type Sandbox struct {
	Server
	// Env must be set before a library is first used.
	Env map[string]string
}

// NewSandbox starts a sandbox, which keeps a credentials file in dir.
func NewSandbox(dir string) (*Sandbox, error) {
	s := &Sandbox{}
	s.start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			s.receive(r, true, r.Method+" "+r.Host+r.URL.Path)
			http.Error(w, "this request left the stand-ins", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, googleToken)
	}))
	host, keyFile, absent := strings.TrimPrefix(s.URL, "http://"), filepath.Join(dir, "google.json"), filepath.Join(dir, "absent")
	s.Env = map[string]string{
		"AWS_ACCESS_KEY_ID": AccessKeyID, "AWS_SECRET_ACCESS_KEY": SecretAccessKey, "AWS_SESSION_TOKEN": "", "AWS_REGION": Region,
		"AWS_PROFILE": "", "AWS_DEFAULT_PROFILE": "", "AWS_CONFIG_FILE": absent, "AWS_SHARED_CREDENTIALS_FILE": absent,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_EC2_METADATA_SERVICE_ENDPOINT": s.URL,
		"AWS_ENDPOINT_URL": s.URL, "AWS_ENDPOINT_URL_EC2": s.URL, "AWS_ENDPOINT_URL_S3": s.URL, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
		"S3_ENDPOINT": "", "S3_REGION": "", "S3_ACCESS_KEY_ID": "", "S3_SECRET_ACCESS_KEY": "",
		"GOOGLE_APPLICATION_CREDENTIALS": keyFile, "GCP_PROJECT": "", "GCE_METADATA_HOST": host, "STORAGE_EMULATOR_HOST": host,
		// Go never sends a request for a loopback address through a proxy.
		"HTTP_PROXY": s.URL, "HTTPS_PROXY": s.URL, "NO_PROXY": "", "no_proxy": "",
	}
	if err := writeGoogleKey(keyFile, s.URL+"/token"); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func writeGoogleKey(path, tokenURL string) error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	content, err := json.Marshal(map[string]string{
		"type": "service_account", "project_id": Project, "client_email": "nodes@example.invalid", "token_uri": tokenURL,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

func signedForAWS(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Authorization"), "Credential="+AccessKeyID+"/")
}

func signedForGoogle(r *http.Request) bool {
	return r.Header.Get("Authorization") == "Bearer "+googleToken
}

// Confine puts a whole test in a Sandbox, and fails it if a request strays.
func Confine(t testing.TB) {
	sandbox, err := NewSandbox(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, value := range sandbox.Env {
		t.Setenv(name, value)
	}
	t.Cleanup(func() {
		sandbox.Close()
		if strays := sandbox.Calls(); len(strays) > 0 {
			t.Errorf("requests that were not for a stand-in: %v", strays)
		}
	})
}
