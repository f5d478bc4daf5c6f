package outside

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
)

// MinIO is a store of objects with S3's API, in the region us-east-1. Its keys are its owner's.
type MinIO struct{ URL, AccessKey, SecretKey string }

// StartMinIO runs one with no bucket.
func StartMinIO(tb testing.TB) *MinIO {
	tb.Helper()
	must.BeLong(tb)
	dir, address := tb.TempDir(), cluster.FreeAddresses(tb, 1)[0]
	m := &MinIO{URL: "http://" + address, AccessKey: rand.Text()[:20], SecretKey: rand.Text() + "/+"}
	cmd := command(tb, dir, "minio", "server", "--quiet", "--address", address, "data")
	cmd.Env = append(cmd.Env, "MINIO_ROOT_USER="+m.AccessKey, "MINIO_ROOT_PASSWORD="+m.SecretKey,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_CI_CD=on")
	serve(tb, cmd, address)
	// It listens before it is ready.
	must.Eventually(tb, "MinIO is ready", func() bool {
		status, _ := m.send(tb, http.MethodGet, "", "")
		return status == http.StatusOK
	})
	return m
}

// Put makes the bucket, or the object, at a path such as "reports" or "reports/2026/a.csv". Headers are pairs of a name and a value.
func (m *MinIO) Put(tb testing.TB, path, body string, headers ...string) {
	tb.Helper()
	if status, reply := m.send(tb, http.MethodPut, path, body, headers...); status != http.StatusOK {
		tb.Fatalf("PUT %s: %d: %s", path, status, reply)
	}
}

// Delete removes an object.
func (m *MinIO) Delete(tb testing.TB, path string) {
	tb.Helper()
	if status, reply := m.send(tb, http.MethodDelete, path, ""); status != http.StatusNoContent {
		tb.Fatalf("DELETE %s: %d: %s", path, status, reply)
	}
}

func (m *MinIO) send(tb testing.TB, method, path, body string, headers ...string) (status int, reply []byte) {
	tb.Helper()
	request, err := http.NewRequestWithContext(tb.Context(), method, m.URL+"/"+httpbinding.EscapePath(path, false), strings.NewReader(body))
	must.OK(tb, err)
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	request.Header.Set("X-Amz-Content-Sha256", digest)
	for i := 0; i+1 < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	must.OK(tb, signer.SignHTTP(tb.Context(), aws.Credentials{AccessKeyID: m.AccessKey, SecretAccessKey: m.SecretKey}, request, digest, "s3", "us-east-1", time.Now()))
	response, err := http.DefaultClient.Do(request)
	must.OK(tb, err)
	defer func() { _ = response.Body.Close() }()
	reply, err = io.ReadAll(response.Body)
	must.OK(tb, err)
	return response.StatusCode, reply
}
