# The archives and Debian packages of a release. .github/workflows/release.yml tries them, adds the images and publishes.
version: 2
project_name: readback

builds:
  - main: ./cmd/readback
    # scripts/cross reads the next two lines.
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
    tags: [nomsgpack] # gin's MessagePack codec is large, and nothing uses it
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [README.md, CHANGELOG.md, docs/*/*.md, docs/images/*, docs/*.json]
    format_overrides:
      - goos: windows
        formats: [zip]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    maintainer: The Readback project
    homepage: https://github.com/readback/readback
    section: devel
    description: |-
      Find out whether an AI agent's "done" is true
      Readback reads the real state back, holds it against a contract, and signs what it found.
    dependencies: [libc6, ca-certificates]
    # npm fetches ClickHouse at the server's first start. The others serve git, command and browser sources.
    recommends: [npm, git, bubblewrap, chromium]
    contents:
      - src: README.md
        dst: /usr/share/doc/readback/README.md
      - src: CHANGELOG.md
        dst: /usr/share/doc/readback/CHANGELOG.md

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  github: {owner: readback, name: readback}
  draft: true
  replace_existing_draft: true
  header: CHANGELOG.md says what changed, and how to upgrade.
