# For a tag v<version>: pushes the image to the repository in the variable IMAGE, and publishes the chart and the CLI.
# It logs in with the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  IMAGE: ${{ vars.IMAGE }}
jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: packaging/build
      - name: Check the tag and the size
        run: |
          test "$(dist/image/usr/bin/machine-config-operator --version)" = "machine-config-operator ${GITHUB_REF_NAME#v}"
          test "$(tar -cz -C dist/image . | wc -c)" -lt $((25 << 20))
      - name: Push the image
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          docker build --provenance=false -f Containerfile -t "$IMAGE:${GITHUB_REF_NAME#v}-$ARCH" dist/image
          docker push "$IMAGE:${GITHUB_REF_NAME#v}-$ARCH"
      - uses: actions/upload-artifact@v4
        with:
          name: cli-${{ matrix.arch }}
          path: dist/*.tar.gz
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - name: Push the index
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          tag=$IMAGE:${GITHUB_REF_NAME#v}
          docker login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          docker buildx imagetools create --tag "$tag" "$tag-amd64" "$tag-arm64"
      - uses: azure/setup-helm@v4
        with: {version: v4.2.0}
      - name: Package the chart
        run: |
          packaging/chart dist "$IMAGE"
          test -f "dist/mco-rs-${GITHUB_REF_NAME#v}.tgz"
      - name: Publish the archives, the chart and the krew manifest
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          packaging/krew-manifest "$GITHUB_REF_NAME" "$url" >dist/mco.yaml
          (cd dist && sha256sum -- *.tar.gz *.tgz >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --generate-notes dist/*
