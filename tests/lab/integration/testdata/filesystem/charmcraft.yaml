type: charm
platforms:
  ubuntu@26.04:amd64:
  ubuntu@26.04:arm64:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
parts:
  dispatch:
    plugin: nil
    source: ../../../../..
    build-snaps: [go]
    override-build: |
      CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags='-s -w' -o "$CRAFT_PART_INSTALL/dispatch" ./tests/lab/integration/testdata/filesystem
config:
  options:
    source:
      type: string
      description: The folder to mount.
