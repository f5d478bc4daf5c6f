package httpapi

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
)

type awsSpec struct {
	Service      string `json:"service" required:"true" about:"The name that the service signs with, such as s3."`
	Region       string `json:"region" required:"true" about:"Such as us-east-1."`
	AccessKey    string `json:"access_key" required:"true" about:"The access key's id, as ${secret:NAME}."`
	SecretKey    string `json:"secret_key" required:"true" about:"The secret access key, as ${secret:NAME}."`
	SessionToken string `json:"session_token,omitempty" about:"For temporary keys: their token, as ${secret:NAME}."`
}

// awsKeys is a compiled awsSpec. Only the SDK's signer is used, so no key comes from the environment or a metadata service.
type awsKeys struct {
	service, region          string
	id, secret, sessionToken contract.Template
}

var (
	awsName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)
	// readingAction is how AWS begins the names of operations that change nothing.
	readingAction = regexp.MustCompile(`^(Batch)?(Get|List|Describe|Query|Scan|Search|Lookup|Filter)([A-Z]\w*)?$`)
)

func (spec *awsSpec) compile(c *contract.Compiler, p contract.Place) *awsKeys {
	switch {
	case !awsName.MatchString(spec.Service) || !awsName.MatchString(spec.Region):
		c.Refuse(p, "needs a service and a region in lower case, as in `service: s3, region: us-east-1`")
	case spec.AccessKey == "" || spec.SecretKey == "":
		c.Refuse(p, "needs an access_key and a secret_key; Readback uses no keys but those in its secrets")
	}
	return &awsKeys{
		service: spec.Service, region: spec.Region, id: credential(c, spec.AccessKey, false, p.At("access_key")),
		secret: credential(c, spec.SecretKey, false, p.At("secret_key")), sessionToken: credential(c, spec.SessionToken, false, p.At("session_token")),
	}
}

// sign adds a Signature Version 4 to a request that only reads.
func (k *awsKeys) sign(ctx context.Context, req *http.Request, body []byte, secrets map[string]string) error {
	if err := k.checkOnlyReads(req); err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(body))
	if k.service == "s3" {
		// S3 holds the signature to its own spelling of the path, whichever was sent.
		req.URL.RawPath = httpbinding.EscapePath(req.URL.Path, false)
		req.Header.Set("X-Amz-Content-Sha256", digest)
	}
	// The signer would sign headers that are never sent, or that a proxy may change, and would rewrite the query.
	bare := req.Clone(ctx)
	for name := range bare.Header {
		if name != "Content-Type" && !strings.HasPrefix(name, "X-Amz") {
			delete(bare.Header, name)
		}
	}
	keys := aws.Credentials{AccessKeyID: fill(k.id, secrets), SecretAccessKey: fill(k.secret, secrets), SessionToken: fill(k.sessionToken, secrets)}
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = k.service == "s3" })
	if err := signer.SignHTTP(ctx, keys, bare, digest, k.service, k.region, time.Now()); err != nil {
		return err
	}
	req.Host = bare.Host
	for name, values := range bare.Header {
		req.Header[name] = values
	}
	return nil
}

// checkOnlyReads goes by the operation's name, as AWS also takes writes as a GET with an Action, and has most reads as a POST.
func (k *awsKeys) checkOnlyReads(req *http.Request) error {
	var actions []string
	for name, values := range req.URL.Query() {
		if strings.EqualFold(name, "Action") || strings.EqualFold(name, "Operation") {
			actions = append(actions, values...)
		}
	}
	if target := req.Header.Get("X-Amz-Target"); target != "" {
		actions = append(actions, target[strings.LastIndexByte(target, '.')+1:])
	}
	for _, action := range actions {
		if !readingAction.MatchString(action) {
			return contract.NotSent("the operation %q is not known to only read; Readback signs those that begin with Get, List, Describe, Query, Scan, Search, Lookup or Filter",
				expr.Shorten(action, expr.MaxShown))
		}
	}
	// Where the path names the operation, as in S3, a service takes no notice of the header.
	byTarget := req.Header.Get("X-Amz-Target") != "" && strings.Trim(req.URL.Path, "/") == "" && k.service != "s3"
	if req.Method == http.MethodPost && !byTarget {
		return contract.NotSent("Readback only reads, so it signs a POST only to the path / with an X-Amz-Target header that names a read")
	}
	return nil
}
