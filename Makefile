ARCH ?= $(shell go env GOARCH)
DIST ?= dist
# What `make release` calls the release.
VERSION ?= $(shell git describe --tags --always --dirty)
# What `make lint` and `make unit` look at.
PACKAGES ?= ./...
# Which lab tests run, and how many at once. They mostly wait, so more than the cores is quicker.
RUN ?= .
PARALLEL ?= 5
# Which simulations `make test-long` plays.
SIMULATIONS ?= 100000
FIRST ?= 1
# Where `make dashboards` writes.
DASHBOARDS ?= $(CURDIR)/charm/slurmctld/monitoring/dashboards

LAB_TEST = go test ./tests/lab/integration -tags lab -count=1 -v -timeout 60m -parallel $(PARALLEL)
BENCHMARKED := ./charm/slurmctld/internal/conffile ./tests/scenarios ./cmd/juju-slurm/internal/scale ./tests/lab/integration
CHARMS := $(patsubst hooks/%/main.go,$(DIST)/%.charm,$(wildcard hooks/*/main.go))
# The folder of a charm's YAML files.
recipe = $(if $(wildcard charm/$(1)/metadata.yaml),charm/$(1),.)

# sudo clears the environment, and the lab needs Go and these settings.
PASSED_ON := PATH GOPROXY GOFLAGS http_proxy https_proxy no_proxy MUSTER_LAB MUSTER_LAB_CACHE MUSTER_LAB_KEEP MUSTER_LAB_JUJU MUSTER_LAB_SLURM
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo env $(foreach name,$(PASSED_ON),$(if $($(name)),"$(name)=$($(name))")))

.PHONY: help pack craft release test-release test-terraform test-contract-long test lint unit test-race test-mutants test-long test-race-all dashboards lab test-lab test-lab-short test-lab-slow test-smoke test-matrix bench demo demo-down clean FORCE

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-18s %s\n", $$1, $$2 }' Makefile

pack: $(CHARMS) $(DIST)/juju-slurm ## Write the charms and the plugin to dist/ (ARCH=amd64 or arm64 is the charms')

# Go knows what is out of date, so these rules always run.
$(DIST)/%.charm: FORCE
	@mkdir -p $(DIST)
	go run -buildvcs=false ./cmd/charm-pack -arch $(ARCH) $(PACK_FLAGS) -main ./hooks/$* -o $@ $(call recipe,$*)

# The compiler's default flags, so that Juju's API client is compiled once for this, the lab and the tests.
$(DIST)/juju-slurm: FORCE
	go build -buildvcs=false -ldflags '-s -w' -o $@ ./cmd/juju-slurm

release: ## Write the charms, the plugins and their checksums to dist/VERSION/
	rm -rf $(DIST)/$(VERSION)
	set -e; for arch in amd64 arm64; do \
		$(MAKE) DIST=$(DIST)/$(VERSION)/$$arch ARCH=$$arch PACK_FLAGS='-charm-version $(VERSION)' $(CHARMS:$(DIST)/%=$(DIST)/$(VERSION)/$$arch/%); \
		for os in linux darwin; do \
			CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch GOAMD64=v1 GOARM64=v8.0 go build -trimpath -buildvcs=false \
				-ldflags '-s -w -X github.com/muster-hpc/muster/internal/version.linked=$(VERSION)' -o $(DIST)/$(VERSION)/juju-slurm-$$os-$$arch ./cmd/juju-slurm; \
		done; \
	done
	cd $(DIST)/$(VERSION) && export LC_ALL=C && sha256sum */*.charm juju-slurm-* >SHA256SUMS

craft: $(CHARMS:$(DIST)/%.charm=$(DIST)/craft/%) ## Write a project for `charmcraft pack` to dist/craft/ for each charm

$(DIST)/craft/%: FORCE
	rm -rf $@ && mkdir -p $@
	cp -R go.mod go.sum LICENSE charm hooks internal lib $@
	cp $(addprefix $(call recipe,$*)/,metadata.yaml charmcraft.yaml) $@

test: lint unit ## Lint, then run the unit and simulated tests; needs no root

lint: bin/golangci-lint ## Lint (PACKAGES=./lib/... for a part)
	bin/golangci-lint run $(PACKAGES)
	cd tools/dashboards && ../../bin/golangci-lint run
	cd tools/terraform && ../../bin/golangci-lint run
	cd tools/lint && ../../bin/golangci-lint run ./packed && go test ./packed

bin/golangci-lint: $(wildcard tools/lint/go.* tools/lint/*.go tools/lint/packed/*.go)
	go -C tools/lint build -buildvcs=false -ldflags '-s -w' -o ../../$@ .

unit: ## Run the unit and simulated tests alone
	go test $(PACKAGES)

test-race: ## Run the tests of the code that has goroutines under the race detector
	go test -race ./lib/host

test-mutants: ## Check that a test fails for each safety rule that is taken out
	go test -tags mutants -count=1 -v -timeout 30m ./tests/mutants

test-long: ## Play 100,000 simulations (SIMULATIONS=n, FIRST=number)
	go test -count=1 -v -timeout 0 -vet=off -overlay $$(go run ./tests/simulations/overlay $$(mktemp -d)) -run TestSimulations ./tests/simulations -simulations $(SIMULATIONS) -first $(FIRST)

test-race-all: ## Run every simulated test under the race detector, with more generated cases
	RAPID_CHECKS=1000 go test -race -count=1 -timeout 3h -skip TestSimulations $(PACKAGES)

test-release: ## Build a release twice, and install the plugin from a git URL
	go test ./tests/packaging -count=1 -timeout 1h -run 'Release|GitURL' -release

test-terraform: bin/tofu/bin/tofu ## Check the Terraform modules against a stand-in for Juju's provider; needs micromamba
	PATH="$(CURDIR)/bin/tofu/bin:$$PATH" go -C tools/terraform test -count=1 .

bin/tofu/bin/tofu:
	micromamba create --quiet --yes --prefix $(CURDIR)/bin/tofu --channel conda-forge opentofu

dashboards: ## Write the Grafana dashboards from tools/dashboards
	go -C tools/dashboards run . $(DASHBOARDS)

bin/lab: FORCE
	@go build -buildvcs=false -o $@ ./tests/lab/cmd/lab

lab: bin/lab ## Build the lab, and bin/lab to use it by hand; asks for root
	$(AS_ROOT) bin/lab build

test-lab: lab ## Run the integration tests on real Juju and Slurm (RUN=regexp); asks for root
	$(AS_ROOT) $(LAB_TEST) -run '$(RUN)'

test-lab-short: lab ## Run the integration tests that CI has time for (RUN=regexp); asks for root
	$(AS_ROOT) $(LAB_TEST) -run '$(RUN)' -short

test-lab-slow: lab ## Run the integration tests, with the slow ones (RUN=regexp); asks for root
	$(AS_ROOT) $(LAB_TEST) -run '$(RUN)' -slow

test-contract-long: lab ## Wait 65 minutes for real Juju to repeat a secret's rotation; asks for root
	$(AS_ROOT) $(LAB_TEST) -timeout 80m -run TestAgentKeepsTheLongContract -long

test-smoke: ## Deploy, run a job and remove a unit, on Juju 3.6 and on the next Slurm; asks for root
	$(MAKE) --jobs=2 --output-sync on-3.6-stable on-4-next RUN=TestSmoke

test-matrix: ## Run the integration tests on every platform, in over an hour (RUN=regexp); asks for root
	$(MAKE) --keep-going test-lab-slow on-3.6-stable on-4-next on-4-mixed on-vm

# on-JUJU-SLURM runs the integration tests on one platform.
on-%: FORCE
	$(AS_ROOT) env MUSTER_LAB_JUJU=$(word 1,$(subst -, ,$*)) MUSTER_LAB_SLURM=$(word 2,$(subst -, ,$*)) $(LAB_TEST) -run '$(RUN)'

on-vm: FORCE
	$(AS_ROOT) $(LAB_TEST) -run 'TestVirtualMachines|TestFailoverOnNFS' -vm

bench: lab ## Print each figure beside its baseline and its target (RUN=regexp); asks for root
	$(AS_ROOT) go test -tags lab -p 1 -timeout 2h -run '^$$' -bench '$(RUN)' $(BENCHMARKED) | go run ./tools/benchtable

demo: lab pack ## Bring up a cluster, run jobs, remove a unit, and leave it up; asks for root
	$(AS_ROOT) bin/lab demo $(DIST)

demo-down: bin/lab ## Take the demo down
	$(AS_ROOT) bin/lab down

clean: ## Delete bin/ and dist/
	rm -rf bin dist
