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
        # Of the standard library, only what computes. The packages of ours that also do I/O are allowed
        # for their plain values, and forbidigo keeps out the rest of them.
        no-io:
          list-mode: strict
          files:
            - "**/charm/*/internal/{decide,present,pass,conffile}/*.go"
            - "**/lib/membership/*.go"
            - "**/internal/report/*.go"
            - "!$test"
          allow: [
            bytes$, cmp$, context$, crypto/sha256$, encoding/hex$, encoding/json$, errors$, fmt$, hash$, io$, maps$, math$,
            net$, net/netip$, regexp$, slices$, strconv$, strings$, time$, unicode$, github.com/go-json-experiment/json/,
            github.com/muster-hpc/muster/lib/interfaces/, github.com/muster-hpc/muster/lib/membership$,
            github.com/muster-hpc/muster/lib/slurm/hostlist$, github.com/muster-hpc/muster/lib/slurm/slurmconf$,
            github.com/muster-hpc/muster/internal/report$, github.com/muster-hpc/muster/internal/words$,
            github.com/muster-hpc/muster/charm/slurmctld/internal/conffile$, github.com/muster-hpc/muster/charm/slurmctld/internal/pass$,
            github.com/muster-hpc/muster/charm/slurmd/internal/decide$,
            github.com/muster-hpc/muster/lib/host$, github.com/muster-hpc/muster/lib/juju$, github.com/muster-hpc/muster/lib/slurm$,
            github.com/muster-hpc/muster/charm/internal/backup$,
            github.com/muster-hpc/muster/charm/internal/hold$, github.com/muster-hpc/muster/charm/internal/keys$,
            github.com/muster-hpc/muster/charm/internal/machine$, github.com/muster-hpc/muster/charm/internal/settings$,
          ]
        steps-meet-only-in-reconcile:
          files: ["**/charm/slurmctld/internal/**", "!$test"]
          deny:
            - {pkg: github.com/muster-hpc/muster/charm/slurmctld/internal/observe, desc: "a step imports package pass, never another step"}
            - {pkg: github.com/muster-hpc/muster/charm/slurmctld/internal/decide, desc: "a step imports package pass, never another step"}
            - {pkg: github.com/muster-hpc/muster/charm/slurmctld/internal/apply, desc: "a step imports package pass, never another step"}
            - {pkg: github.com/muster-hpc/muster/charm/slurmctld/internal/present, desc: "a step imports package pass, never another step"}
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: '^(host|juju|backup|hold|keys|machine|net|context|io)\.\w+$'
          msg: pure code may use only the plain values that .golangci.yml lists
        - pattern: '^(slurm\.(NewClient|Client)|settings\.Reader|fmt\.(Print|Scan).*|print|println)$'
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
      - path-except: ^(charm/\w+/internal/(decide|present|pass|conffile)|lib/membership|internal/report)/
        linters: [forbidigo]
      # The plain values that pure code may use.
      - linters: [forbidigo]
        text: use of `juju\.(Status\w*|Goal|Active|Waiting|Blocked|Maintenance|Result|GoalState|EndpointGoal|ErrCrossModel)`
      - linters: [forbidigo]
        text: use of `(host\.(File|Output)|backup\.(Dir|Manifest|Archive|CreateResult|Controller|Job)|hold\.(Awaited|ForSessions|ForJobs|ForAnswer|Listed)|keys\.CanRotate|machine\.(Process|RunningJobs))`
      # A field's name in a struct literal.
      - linters: [forbidigo]
        text: use of `[A-Z]\w*`
      - linters: [forbidigo]
        text: use of `(net\.JoinHostPort|context\.DeadlineExceeded|io\.WriteString)`

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
