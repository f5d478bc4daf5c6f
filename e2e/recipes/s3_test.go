package recipes

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/readback/readback/examples"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/outside"
	"github.com/readback/readback/verifiers"
)

func TestS3OnMinIO(t *testing.T) {
	minio := outside.StartMinIO(t)
	minio.Put(t, "reports", "")
	file := must.Get(must.Get(examples.Find("s3")).Render(map[string]string{"s3": minio.URL}))[0]
	// Small pages, so that every listing has several.
	file.Text = []byte(strings.Replace(string(file.Text), "list-type=2", "list-type=2&max-keys=2", 1))
	const report, untouched = "id,sum\n1,5\n", "REFUTED: the others are untouched"
	upload := func(bucket, prefix, key, secret string) *run {
		params := object{"bucket": bucket, "prefix": prefix, "key": key, "sha256": fmt.Sprintf("%X", sha256.Sum256([]byte(report)))}
		return open(t, file, params, func(c *verifiers.Config) {
			c.Getenv = func(name string) string {
				return map[string]string{"READBACK_SECRET_S3_ACCESS_KEY": minio.AccessKey, "READBACK_SECRET_S3_SECRET_KEY": secret}[name]
			}
		})
	}
	for n := range 4 {
		key := fmt.Sprintf("2026/month %d.csv", n)
		r := upload("reports", "2026/", key, minio.SecretKey)
		r.want("REFUTED: stored")
		minio.Put(t, "reports/"+key, report[:8])
		r.want("REFUTED: right content")
		minio.Put(t, "reports/"+key, report)
		r.catchesFaults()
	}
	const key = "2026/z.csv"
	for _, harm := range []func(){
		func() { minio.Put(t, "reports/2026/z copy.csv", report) },
		func() { minio.Put(t, "reports/2026/month 3.csv", "other") },
		func() { minio.Delete(t, "reports/2026/month 2.csv") },
	} {
		r := upload("reports", "2026/", key, minio.SecretKey)
		minio.Put(t, "reports/"+key, report)
		minio.Put(t, "reports/2027/elsewhere.csv", report)
		r.want("VERIFIED")
		harm()
		r.want(untouched)
	}
	upload("reports", "2026/", key, "wrong-secret").want("UNKNOWN: auth")
	upload("reprots", "2026/", key, minio.SecretKey).want("UNKNOWN: bad_status")
	upload("reports", "2027/", key, minio.SecretKey).want("UNKNOWN: requirement")
}
