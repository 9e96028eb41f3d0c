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
    - forbidigo
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - mirror
    - misspell
    - nolintlint
    - packed
    - predeclared
    - reassign
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    custom:
      packed:
        type: module
        description: A statement does one thing, and a condition changes nothing. The code is in tools/lint/packed.
    depguard:
      rules:
        juju-is-agpl:
          files: ["$all", "!**/cmd/juju-slurm/**", "!**/tests/**"]
          deny:
            - pkg: github.com/juju/juju
              desc: it is AGPL and large, so only cmd/juju-slurm and tests may import it
        # Pure code gets only the part of the standard library that computes. It may import packages of ours
        # that also do I/O, for their plain values, and forbidigo keeps it from the rest of them.
        no-io:
          list-mode: strict
          files:
            - "**/charm/**/{decide,present}*.go"
            - "**/charm/slurmctld/{pass,cluster,restore,facts}.go"
            - "**/charm/slurmctld/internal/{conffile,fact}/*.go"
            - "**/charm/internal/settings/{accounttree,confpolicy,keyrules,lastgood,nodeconf,scalar,sitefiles}/*.go"
            - "**/lib/membership/*.go"
            - "**/lib/slurm/slurmdb/*.go"
            - "**/internal/report/*.go"
            - "!$test"
          allow: [
            bytes$, cmp$, context$, crypto/sha256$, encoding/hex$, encoding/json$, errors$, fmt$, hash$, io$, iter$, maps$, math$,
            net$, net/mail$, net/netip$, path$, reflect$, regexp$, slices$, strconv$, strings$, sync$, time$, unicode$, unicode/utf8$,
            gopkg.in/yaml.v3$, github.com/yuin/gopher-lua/parse$, github.com/muster-hpc/muster/,
          ]
        # A subject gets another subject's results from its charm's top package. The packages allowed here are no subjects.
        subjects-stay-apart:
          list-mode: lax
          files: ["**/charm/{slurmctld,slurmd}/internal/**", "!**/mail/mailer/*", "!**/metrics/exporter/*", "!$test"]
          deny:
            - {pkg: github.com/muster-hpc/muster/charm/slurmctld/internal/, desc: "no subject imports another"}
            - {pkg: github.com/muster-hpc/muster/charm/slurmd/internal/, desc: "no subject imports another"}
          allow:
            - github.com/muster-hpc/muster/charm/slurmctld/internal/conffile$
            - github.com/muster-hpc/muster/charm/slurmctld/internal/fact$
            - github.com/muster-hpc/muster/charm/slurmctld/internal/live$
            - github.com/muster-hpc/muster/charm/slurmctld/internal/model$
            - github.com/muster-hpc/muster/charm/slurmctld/internal/peers$
            - github.com/muster-hpc/muster/charm/slurmctld/internal/service$
            - github.com/muster-hpc/muster/charm/slurmctld/internal/state$
            - github.com/muster-hpc/muster/charm/slurmctld/internal/step$
            - github.com/muster-hpc/muster/charm/slurmd/internal/local$
        autoscaler-has-no-terminal:
          files: ["**/cmd/juju-slurm/internal/{autoscaler,scale,cluster,tag}/*.go", "!$test"]
          deny:
            - {pkg: github.com/spf13/cobra, desc: "the autoscaler must run without a command line"}
            - {pkg: golang.org/x/term, desc: "the autoscaler must run without a terminal"}
            - {pkg: github.com/muster-hpc/muster/cmd/juju-slurm/internal/view, desc: "the autoscaler must run without a terminal"}
            - {pkg: github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine, desc: "the autoscaler must run without a terminal"}
            - {pkg: github.com/muster-hpc/muster/cmd/juju-slurm/internal/command, desc: "the autoscaler must run without a command line"}
    forbidigo:
      analyze-types: true
      # All I/O goes through one of these types, so code that can neither name nor use them does none.
      forbid:
        - pattern: '^(host\.(Host|Local)|juju\.(Unit|Relation|Secret)|slurm\.(Client|NewClient)|systemd\.Service|slurmcheck\.Reader)(\.\w+)?$'
          msg: pure code does no I/O
        - pattern: '^(step\.(Env|Apply|Step\.Do)|state\.(Store|Open)|context\.(Context|Background|TODO))(\.\w+)?$'
          msg: pure code does no I/O
        - pattern: '^(net\.(Dial|Listen|Lookup|Interface|Resolve).*|fmt\.(Print|Scan).*|print|println)$'
          msg: pure code does no I/O
        - pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$'
          msg: pure code is given the time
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
        linters: [forbidigo, gocognit, unparam]
      # The pure files, as in the rule no-io.
      - path-except: ^(charm/.*/(decide|present)\w*\.go|charm/slurmctld/((pass|cluster|restore|facts)\.go|internal/(conffile|fact)/)|charm/internal/settings/(accounttree|confpolicy|keyrules|lastgood|nodeconf|scalar|sitefiles)/|lib/membership/|lib/slurm/slurmdb/|internal/report/)
        linters: [forbidigo]
      # step.Step documents both methods.
      - path: ^charm/slurmctld/internal/
        linters: [revive]
        text: exported method \w+\.(Describe|Do) should have comment

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
