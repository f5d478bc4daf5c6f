# A tag publishes a release, once it has run on every platform. Started by hand, this does all but publish.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write # for the draft
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      - uses: goreleaser/goreleaser-action@v6
        with:
          version: "~> v2"
          args: release --clean ${{ github.event_name != 'push' && '--snapshot' || '' }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          if-no-files-found: error
          path: |
            dist/*.tar.gz
            dist/*.zip
            dist/*.deb
            dist/checksums.txt

  # With no checkout, and an engine that the first start must fetch.
  demo:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, platform: linux_amd64}
          - {runner: ubuntu-24.04-arm, platform: linux_arm64}
          - {runner: macos-15-intel, platform: darwin_amd64}
          - {runner: macos-15, platform: darwin_arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: shasum --algorithm 256 --check checksums.txt
      - name: Install the package
        if: runner.os == 'Linux'
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends bubblewrap ./readback_*_"$PLATFORM".deb
          readback --version
      - name: Run the demo from the archive
        run: |
          tar -xzf readback_*_"$PLATFORM".tar.gz
          ./readback demo --once | tee demo.txt
          for word in VERIFIED REFUTED UNKNOWN PROMOTE; do grep -q "$word" demo.txt; done
          ./readback doctor

  windows:
    needs: build
    runs-on: windows-2022
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - name: Check a contract, and be refused a server
        run: |
          unzip -q readback_*_windows_amd64.zip
          echo '{name: manual, sources: {f: {file: {path: README.md}}}, checks: [{name: it is there, expect: f.exists}]}' > manual.yaml
          ./readback.exe check manual.yaml --file-root .
          ./readback.exe serve 2> refusal.txt || grep 'does not work on Windows' refusal.txt

  # Each image is built on its own kind of machine, as the build starts Chromium.
  image:
    needs: build
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Build it around the archive's program
        run: |
          mkdir -p dist/stage/out
          tar -xzf dist/readback_*_linux_"$ARCH".tar.gz -C dist/stage/out readback
          CGO_ENABLED=0 go build -o dist/stage/out/ ./deploy/driver
          docker build --build-context build=dist/stage --tag "readback:$ARCH" .
      - run: docker run --rm "readback:$ARCH" demo --once
      - run: docker save --output "image-$ARCH.tar" "readback:$ARCH"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.arch }}
          path: image-*.tar
          retention-days: 1

  publish:
    if: github.event_name == 'push'
    needs: [demo, windows, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: image-*
          merge-multiple: true
      - name: Push the images
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          for arch in amd64 arm64; do
            docker load --input "image-$arch.tar"
            docker tag "readback:$arch" "$image-$arch"
            docker push "$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          digest=$(docker buildx imagetools inspect "$image" --format '{{json .Manifest}}' | jq -r .digest)
          echo "$image@$digest" > image.txt
      - name: Publish the draft
        run: |
          gh release upload --clobber "$GITHUB_REF_NAME" image.txt
          gh release edit "$GITHUB_REF_NAME" --draft=false
