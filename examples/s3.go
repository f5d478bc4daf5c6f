package examples

var s3 = Recipe{
	Name:     "s3",
	Summary:  "An object was stored in S3 with the right content, and the others beside it are untouched",
	Files:    []string{"s3.yaml"},
	Services: []Service{{"s3", "https://s3.us-east-1.amazonaws.com"}},
	Secrets: []Secret{
		{"S3_ACCESS_KEY", "the id of an access key that has only s3:GetObject and s3:ListBucket"},
		{"S3_SECRET_KEY", "that key's secret"},
	},
	Next: []string{
		"readback check s3.yaml --param bucket=reports --param prefix=2026/ --param key=2026/march.csv --param sha256=DIGEST",
		"readback contracts apply s3.yaml",
	},
}
