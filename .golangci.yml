version: "2"

run:
  build-tags: [lab, mutants]
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asciicheck
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - mirror
    - misspell
    - nolintlint
    - predeclared
    - reassign
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        juju-is-agpl:
          files: ["$all", "!**/cmd/juju-slurm/**", "!**/tests/**"]
          deny:
            - pkg: github.com/juju/juju
              desc: it is AGPL and large, so only cmd/juju-slurm and tests may import it
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # A test may go on after a wrong error, to show all that is wrong.
      disable: [require-error]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [gocognit, unparam]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
