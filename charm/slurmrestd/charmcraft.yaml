type: charm
platforms:
  ubuntu@26.04:amd64:
  ubuntu@26.04:arm64:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
parts:
  dispatch:
    plugin: nil
    # charmcraft sees nothing outside its project, so `make craft` puts this recipe beside the sources.
    source: .
    build-snaps: [go]
    override-build: |
      CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags='-s -w' -o "$CRAFT_PART_INSTALL/dispatch" ./hooks/slurmrestd

config:
  options:
    tls:
      type: boolean
      default: true
      description: >-
        Serve HTTPS, with a certificate from the certificates relation or else a self-signed one. If false,
        the API speaks plain HTTP, and whoever can read the traffic can act as its users.
    package-source:
      type: string
      default: ""
      description: >-
        An apt repository to add before Slurm is installed, as ppa:OWNER/NAME or a deb line. The line's
        armoured public key may follow it.

actions:
  upgrade-slurm:
    description: One step of `juju slurm upgrade`, which you should use instead. Returns `json`.
    params:
      step:
        type: string
        description: The step, such as status or check.
      release:
        type: string
        description: The release of Slurm to go to, such as 26.05.
      force:
        type: boolean
        default: false
        description: Go back to a backup although that loses something.
    required: [step]
    additionalProperties: false
