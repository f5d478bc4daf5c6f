package verifiers_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/outside"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

const (
	s3Keys    = `aws: {service: s3, region: us-east-1, access_key: "${secret:ID}", secret_key: "${secret:KEY}"}`
	s3Listing = s3Keys + `, as: xml, lists: [ListBucketResult.Contents], items: body.ListBucketResult.Contents`
	s3Paging  = s3Listing + `, next: {param: continuation-token, value: "body.ListBucketResult.?NextContinuationToken"}`
)

func withS3Keys(t *testing.T, id, key string) *verifiers.Verifier {
	return newVerifier(t, verifiers.Config{Getenv: func(name string) string {
		return map[string]string{"READBACK_SECRET_ID": id, "READBACK_SECRET_KEY": key}[name]
	}})
}

func digestOf(text string) string {
	return fmt.Sprintf(`{"sha256":"%x","size":%d}`, sha256.Sum256([]byte(text)), len(text))
}

func TestOnMinIO(t *testing.T) {
	minio := outside.StartMinIO(t)
	v, bucket := withS3Keys(t, minio.AccessKey, minio.SecretKey), minio.URL+"/shop"
	minio.Put(t, "shop", "")
	read := func(path, keys string) string {
		return fmt.Sprintf(`{http: {url: "%s%s", %s, %s}}`, minio.URL, path, s3Keys, keys)
	}

	t.Run("listing", func(t *testing.T) {
		for n := range 6 {
			list := fmt.Sprintf("%s?list-type=2&prefix=in/&max-keys=2", bucket)
			for size, verdict := range map[int]string{n: "VERIFIED paged", n + 1: "REFUTED"} {
				wantEnding(t, v, trialOf{url: list, http: s3Paging, source: "allow_empty: true, key: item.Key", expect: fmt.Sprint("size(s) == ", size)}, verdict, "")
			}
			if n > 2 {
				wantEnding(t, v, trialOf{url: list, http: s3Listing, expect: "size(s) == 2"}, "UNKNOWN", "says that there is more")
				wantEnding(t, v, trialOf{url: list, http: s3Listing, source: "unpaged: true", expect: "size(s) == 2"}, "UNKNOWN", "says that there is more")
				wantEnding(t, v, trialOf{url: bucket + "?max-keys=2", http: s3Paging, expect: "size(s) == 2"}, "UNKNOWN", "says that there is more")
			}
			minio.Put(t, fmt.Sprintf("shop/in/%d a+b&c.txt", n), "x")
		}
	})
	t.Run("objects", func(t *testing.T) {
		for _, key := range []string{"a.txt", "2026/day=1/a b+c&d%2F ü:*.txt"} {
			minio.Put(t, "shop/"+key, key)
			trial.Want(t, key, trial.Read(t, v, read("/shop/{x}", "as: bytes"), key), digestOf(key))
		}
		minio.Put(t, "shop/day=1/t.csv", "id,sum\n1,5\n", "Cache-Control", "max-age=60")
		trial.Want(t, "csv", trial.Read(t, v, read("/shop/day=1/{x}", "as: csv"), "t.csv"), `[{"id":"1","sum":"5"}]`)
		wantEnding(t, v, trialOf{url: bucket + "/day=1/t.csv", http: s3Keys + ", as: csv"}, "VERIFIED plain", "")
		trial.Want(t, "HEAD", trial.Read(t, v, read("/shop/{x}", `method: HEAD, items: "[body.size, size(body.etag)]"`), "a.txt"), "[5,32]")

		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		must.Get(w.Write([]byte("text")))
		must.OK(t, w.Close())
		minio.Put(t, "shop/packed", packed.String(), "Content-Encoding", "gzip")
		trial.Want(t, "stored packed", trial.Read(t, v, read("/shop/{x}", "as: bytes"), "packed"), digestOf(packed.String()))
		trial.Want(t, "read unpacked", trial.Read(t, v, read("/shop/{x}", "as: text"), "packed"), `"text"`)
	})
	t.Run("absence", func(t *testing.T) {
		for _, keys := range []string{"method: HEAD, absent_on: [404]", "as: bytes, absent_on: [404]"} {
			trial.Want(t, keys, trial.Read(t, v, read("/shop/{x}", keys), "none"), "null")
			trial.Want(t, keys, trial.Read(t, v, read("/shpo/{x}", keys), "none"), "bad_status: NoSuchBucket")
		}
	})
	t.Run("wrong keys", func(t *testing.T) {
		source := read("/shop/{x}", "as: text, absent_on: [404]")
		trial.Want(t, "secret", trial.Read(t, withS3Keys(t, minio.AccessKey, "wrong-key"), source, "none"), "auth: SignatureDoesNotMatch")
		trial.Want(t, "id", trial.Read(t, withS3Keys(t, "wrong-id", minio.SecretKey), source, "none"), "auth: InvalidAccessKeyId")
		t.Setenv("AWS_ACCESS_KEY_ID", minio.AccessKey)
		t.Setenv("AWS_SECRET_ACCESS_KEY", minio.SecretKey)
		trial.Want(t, "the environment's", trial.Read(t, withS3Keys(t, "", ""), source, "a.txt"), "auth: is missing")
	})
	t.Run("writes", func(t *testing.T) {
		for _, method := range []string{"PUT", "DELETE"} {
			if _, err := trial.Parse(read("/shop/a.txt", "method: "+method)); err == nil || !strings.Contains(err.Error(), "only reads") {
				t.Errorf("%s gave %v", method, err)
			}
		}
		for _, keys := range []string{"method: POST", "method: POST, headers: {X-Amz-Target: S3.GetObject}"} {
			trial.Want(t, keys, trial.Read(t, v, read("/shop/{x}?uploads", keys), "a.txt"), "incomplete: only reads")
		}
		trial.Want(t, "no upload began", trial.Read(t, v, read("/{x}?uploads", `as: xml, items: "has(body.ListMultipartUploadsResult.Upload)"`), "shop"), "false")
	})
}

func TestOnlyReadsAreSignedAndOnlyForTheirOrigin(t *testing.T) {
	var arrived, strayed atomic.Int64
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	home := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived.Add(1)
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
			return
		}
		user, password, _ := r.BasicAuth()
		reply(http.StatusForbidden, fmt.Sprint(r.Header["Authorization"], r.Header["X-Amz-Security-Token"], user, url.QueryEscape(password)))(w, r)
	}))
	const keys = `aws: {service: dynamodb, region: eu-west-1, access_key: "${secret:KEY}", secret_key: "${secret:KEY}", session_token: "${secret:KEY}"}`
	const basic = `basic: {user: readback, password: "${secret:KEY}"}`
	for _, c := range [][2]string{{"/?Action=DeleteUser", ""}, {"/?action=ReceiveMessage", ""}, {"/", ", method: POST, headers: {X-Amz-Target: DynamoDB_20120810.PutItem}"}} {
		outcome{"incomplete", "not known to only read"}.check(t, readSingle(t, home+c[0], keys+c[1]))
	}
	if arrived.Load() != 0 {
		t.Error("a write was sent")
	}
	outcome{"auth", "/eu-west-1/dynamodb/aws4_request"}.check(t, readSingle(t, home, keys+", method: POST, headers: {X-Amz-Target: DynamoDB_20120810.GetItem}"))
	outcome{"auth", "Basic [redacted]"}.check(t, readSingle(t, home, basic))
	outcome{"auth", "readback[redacted]"}.check(t, readSingle(t, home, basic))
	for _, credentials := range []string{keys, basic} {
		outcome{"redirected", "another origin"}.check(t, readSingle(t, home+"/moved", credentials))
	}
	if strayed.Load() != 0 {
		t.Error("a request left its origin")
	}
	for written, want := range map[string]string{
		`basic: {user: a, password: b}`:         "${secret:NAME}",
		`basic: {user: key}`:                    "itself a secret",
		`aws: {service: s3, region: us-east-1}`: "no keys but those in its secrets",
		`aws: {service: s3, region: r, access_key: a, secret_key: "${secret:K}"}`: "${secret:NAME}",
		basic + ", " + keys:                     "keep one",
		basic + ", headers: {authorization: x}": "remove that",
		"method: HEAD, as: text":                "needs a body",
	} {
		if _, err := trial.Parse(`{http: {url: "https://a.example", ` + written + "}}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", written, err)
		}
	}
}
