# An upload is done when the bucket holds the object with exactly the expected bytes, and
# nothing else under its prefix was added, changed or removed.
name: s3
family: storage.upload
params: {bucket: string, prefix: string, key: string, sha256: string}
sources:
  stored:
    http:
      url: https://s3.us-east-1.amazonaws.com/{bucket}/{key}
      aws: &keys
        service: s3
        region: us-east-1   # the bucket's; on AWS, change it in both urls too
        access_key: ${secret:S3_ACCESS_KEY}
        secret_key: ${secret:S3_SECRET_KEY}
      as: bytes
      absent_on: [404]
  objects:
    http:
      url: https://s3.us-east-1.amazonaws.com/{bucket}?list-type=2{&prefix}
      aws: *keys
      as: xml
      lists: [ListBucketResult.Contents]
      items: body.ListBucketResult.Contents
      next: {param: continuation-token, value: "body.ListBucketResult.?NextContinuationToken"}
    key: item.Key
    require: [params.key.startsWith(body.ListBucketResult.Prefix)]
checks:
  - name: stored
    expect: objects.exists(o, o.Key == params.key)
  - name: right content
    expect: stored.sha256 == params.sha256.lowerAscii()
  - name: the others are untouched
    expect: >-
      objects.filter(o, o.Key != params.key).map(o, [o.Key, o.ETag, o.LastModified]).hasExactly(
        before.objects.filter(o, o.Key != params.key).map(o, [o.Key, o.ETag, o.LastModified]))
# Ways in which an upload goes wrong. `readback calibrate s3` tries each on recorded runs.
faults:
  - {name: never stored, drop: objects, where: item.Key == params.key}
  - {name: stored twice, duplicate: objects, field: Key, to: "item.Key + '.copy'"}
  - {name: other content, alter: stored, field: sha256, to: "'0' + item.sha256"}
