package cli_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

const (
	// A unit takes the new charm, is shown as idle for a moment, and then runs upgrade-charm.
	charmArrives = 20 * time.Second
	hookStarts   = 25 * time.Second
	hookEnds     = time.Minute
)

// refreshable is a model on the second release. It fails the test if an application gets ahead of the controller.
type refreshable struct {
	*fake
	applications []*cluster.Application
	charms       map[string]cluster.DeployedCharm
	refreshed    []string
	// unpacked has the revision of each unit's charm, which only the unit can tell.
	unpacked map[string]int
	// failing names a unit on which the new charm's hook fails.
	failing string
	// failsAtOnce has that hook fail as soon as the charm has arrived.
	failsAtOnce bool
	// controllerDone is set once each controller unit has run the new charm.
	controllerDone bool
}

func newRefreshable(t *testing.T) *refreshable {
	r := &refreshable{fake: build(t, 0), charms: map[string]cluster.DeployedCharm{}, unpacked: map[string]int{}}
	r.extended = r
	for _, pair := range [][2]string{{"api", "slurmrestd"}, {"arm", "slurmd"}, {"c", "slurmd"}, {"ctl", "slurmctld"}, {"db", "slurmdbd"}, {"login", "sackd"}} {
		name := pair[0]
		r.applications = append(r.applications, &cluster.Application{Name: name, Charm: "muster-" + pair[1], Units: []cluster.Unit{
			{Name: name + "/0", Machine: name + "0"}, {Name: name + "/1", Machine: name + "1"},
		}})
		r.charms[name] = cluster.DeployedCharm{Architecture: "amd64", Base: "ubuntu@24.04", Actions: []string{"upgrade-slurm"}}
	}
	r.applications = append(r.applications, &cluster.Application{Name: "mysql", Charm: "mysql"})
	r.change("arm", func(charm *cluster.DeployedCharm) { charm.Architecture = "arm64" })
	return r
}

func (r *refreshable) change(application string, edit func(*cluster.DeployedCharm)) {
	charm := r.charms[application]
	edit(&charm)
	r.charms[application] = charm
}

func (r *refreshable) application(name string) *cluster.Application {
	return r.applications[slices.IndexFunc(r.applications, func(a *cluster.Application) bool { return a.Name == name })]
}

func (r *refreshable) Applications(context.Context) (applications []cluster.Application, err error) {
	err = r.call("status", func() {
		for _, application := range r.applications {
			copied := *application
			copied.Units = slices.Clone(copied.Units)
			applications = append(applications, copied)
		}
	})
	return applications, err
}

func (r *refreshable) Charm(_ context.Context, name string) (charm cluster.DeployedCharm, err error) {
	err = r.call("charm", func() { charm = r.charms[name] })
	return charm, err
}

func (r *refreshable) SetCharm(_ context.Context, name string, archive []byte, digest string) error {
	return r.call("refresh", func() {
		application := r.application(name)
		assert.True(r.t, name == "ctl" || r.controllerDone, "%s is refreshed before the controller has run its charm", name)
		assert.Contains(r.t, string(archive), "name: "+application.Charm+"\n")
		assert.Contains(r.t, string(archive), r.charms[name].Architecture)
		r.refreshed = append(r.refreshed, name)
		r.change(name, func(charm *cluster.DeployedCharm) {
			charm.Digest = digest
			charm.Revision = 10
			charm.Tags = []string{"muster-release-3"}
		})
		for i := range application.Units {
			r.refreshUnit(&application.Units[i])
		}
		r.in(hookEnds, func() { r.controllerDone = !strings.HasPrefix(r.failing, "ctl/") })
	})
}

func (r *refreshable) StartCommand(_ context.Context, unit, _ string, _ time.Duration) (string, error) {
	return r.enqueue("command "+unit, &task{run: func() cluster.Task {
		return cluster.Task{Results: map[string]string{"stdout": fmt.Sprintf("local:muster-charm-%d\n", r.unpacked[unit])}}
	}})
}

func (r *refreshable) refreshUnit(unit *cluster.Unit) {
	if unit.Dying || unit.Lost || unit.Hook != "" || unit.Trouble != "" || unit.Machine == "held" {
		return
	}
	r.in(charmArrives, func() { r.unpacked[unit.Name] = 10 })
	if unit.Name == r.failing && r.failsAtOnce {
		r.in(charmArrives, func() { unit.Trouble = `hook failed: "upgrade-charm"` })
		return
	}
	r.in(hookStarts, func() { unit.Hook = "upgrade-charm" })
	r.in(hookEnds, func() {
		unit.Hook = ""
		if unit.Name == r.failing {
			unit.Trouble = `hook failed: "upgrade-charm"`
		}
	})
}

func writeCharm(t *testing.T, path, architecture, metadata string) (digest [sha256.Size]byte) {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range map[string]string{
		"metadata.yaml": "name: muster-" + strings.TrimSuffix(filepath.Base(path), ".charm") + "\n" + metadata,
		"manifest.yaml": `bases: [{name: ubuntu, channel: "24.04", architectures: [` + architecture + "]}]",
	} {
		file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		require.NoError(t, err)
		fmt.Fprint(file, content)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, data.Bytes(), 0o600))
	return sha256.Sum256(data.Bytes())
}

const third = "tags: [muster-release-3]"

// writeRelease writes a folder as `make release` does, and its checksums as Windows would save them.
func writeRelease(t *testing.T, metadata string) string {
	dir := t.TempDir()
	sums := "\ufeff"
	for _, architecture := range []string{"amd64", "arm64"} {
		for _, name := range []string{"sackd", "slurmctld", "slurmd", "slurmdbd", "slurmrestd"} {
			file := architecture + "/" + name + ".charm"
			sums += fmt.Sprintf("%X *%s\r\n", writeCharm(t, filepath.Join(dir, file), architecture, metadata), file)
		}
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "SHA256SUMS"), []byte(sums), 0o600))
	return dir
}

var safeOrder = []string{"ctl", "db", "arm", "c", "login", "api"}

func TestRefreshTakesEachApplicationInOrderAndOnce(t *testing.T) {
	r := newRefreshable(t)
	dir := writeRelease(t, third)
	assert.Equal(t, `Application  Units  Has        Gets
ctl          2      release 2  release 3, DIR/amd64/slurmctld.charm
db           2      release 2  release 3, DIR/amd64/slurmdbd.charm
arm          2      release 2  release 3, DIR/arm64/slurmd.charm
c            2      release 2  release 3, DIR/amd64/slurmd.charm
login        2      release 2  release 3, DIR/amd64/sackd.charm
api          2      release 2  release 3, DIR/amd64/slurmrestd.charm

The charms match DIR/SHA256SUMS.
In model hpc, the applications are refreshed in this order. Jobs and drains stay.
`, strings.ReplaceAll(r.succeeds("refresh --dry-run", dir).stdout, dir, "DIR"))
	r.stdin = "n\n"
	assert.Equal(t, 1, r.run("refresh", dir).code)
	require.Empty(t, r.refreshed)

	r.succeeds("refresh --no-prompt", dir)
	assert.Contains(t, r.succeeds("refresh", dir).stdout, "Every application is already set to its charm")
	assert.Equal(t, safeOrder, r.refreshed)
}

func TestRefreshContinuesWhereverItStops(t *testing.T) {
	dir := writeRelease(t, third)
	for name, mishap := range map[string]func(*refreshable) error{
		"Ctrl-C":             func(r *refreshable) error { r.interrupt(); return context.Canceled },
		"dropped connection": func(*refreshable) error { return errDropped },
	} {
		reached := true
		for n := 1; reached; n += 3 {
			r := newRefreshable(t)
			reached = false
			r.after = atCall(n, func() error {
				reached = true
				return mishap(r)
			})
			first := r.run("refresh --no-prompt", dir)
			r.after = nil
			if first.code != 0 && len(r.refreshed) > 0 {
				require.Contains(t, first.stderr, "To continue: juju slurm refresh "+dir)
			}
			r.succeeds("refresh --no-prompt", dir)
			require.Equal(t, safeOrder, r.refreshed, "%s at call %d", name, n)
		}
	}
}

func TestRefreshStopsAtAFailedHook(t *testing.T) {
	r := newRefreshable(t)
	r.failing = "ctl/1"
	dir := writeRelease(t, third)
	for range 2 {
		result := r.run("refresh --no-prompt", dir)
		assert.Equal(t, 1, result.code)
		assert.Contains(t, result.stderr, `ERROR the refresh has stopped at ctl/1: hook failed: "upgrade-charm"`)
		assert.Equal(t, []string{"ctl"}, r.refreshed)
	}
}

func TestRefreshStopsAtANodeWhoseNewCharmFailsBetweenTwoLooks(t *testing.T) {
	r := newRefreshable(t)
	r.failing = "c/1"
	r.failsAtOnce = true
	result := r.run("refresh --no-prompt", writeRelease(t, third))
	assert.Contains(t, result.stderr, "ERROR the refresh has stopped at c/1")
	assert.NotContains(t, r.refreshed, "login")
}

func TestRefreshNamesTheUnitsThatItCannotWaitFor(t *testing.T) {
	r := newRefreshable(t)
	r.application("c").Units[0].Dying = true
	r.application("c").Units[1].Lost = true
	r.application("arm").Units[0] = cluster.Unit{Name: "arm/0", Machine: "held", Status: "maintenance", Hook: "slurmctld-relation-departed"}
	r.application("login").Units[0].Machine = "held"
	r.application("api").Units[1].Trouble = `hook failed: "start"`
	printed := r.succeeds("refresh --no-prompt", writeRelease(t, third)).stdout
	assert.Equal(t, safeOrder, r.refreshed)
	assert.Equal(t, 2, strings.Count(printed, `arm/0 takes no new charm until the hold on its machine has ended.
c/0 takes no new charm before it has gone.
c/1 takes no new charm until its agent is back.
login/0 takes no new charm until the hold on its machine has ended.
api/1 takes no new charm until its error is resolved.
`), printed)
}

func TestRefreshOfOneClusterLeavesTheRest(t *testing.T) {
	r := newRefreshable(t)
	r.application("ctl").Related = map[string][]string{"slurmd": {"c"}}
	r.succeeds("refresh --no-prompt --cluster ctl", filepath.Join(writeRelease(t, third), "amd64"))
	assert.Equal(t, []string{"ctl", "c"}, r.refreshed)
}

func TestRefreshRefusesBeforeItChangesAnything(t *testing.T) {
	unchecked := func(dir string) { require.NoError(t, os.Remove(dir+"/SHA256SUMS")) }
	for message, arrange := range map[string]func(r *refreshable, dir string) (folder string){
		"cannot refresh api: it runs release 4 of Muster, and release 3 cannot read": func(r *refreshable, dir string) string {
			r.change("api", func(charm *cluster.DeployedCharm) { charm.Tags = []string{"muster-release-4"} })
			return dir
		},
		"it runs release 2 of Muster, and release 1 cannot read": func(*refreshable, string) string { return writeRelease(t, "") },
		"cannot refresh ctl: ctl/1 is being removed": func(r *refreshable, dir string) string {
			r.application("ctl").Units[1].Dying = true
			return dir
		},
		"cannot refresh db: the agent of db/0 is lost": func(r *refreshable, dir string) string {
			r.application("db").Units[0].Lost = true
			return dir
		},
		"ctl/0 is in error (hook failed)": func(r *refreshable, dir string) string {
			r.application("ctl").Units[0].Trouble = "hook failed"
			return dir
		},
		"has no muster-sackd for ubuntu@22.04 on amd64": func(r *refreshable, dir string) string {
			r.change("login", func(charm *cluster.DeployedCharm) { charm.Base = "ubuntu@22.04" })
			return dir
		},
		"has no muster-slurmd for ubuntu@24.04 on arm64": func(_ *refreshable, dir string) string { return dir + "/amd64" },
		"sackd.charm does not match its checksum": func(_ *refreshable, dir string) string {
			writeCharm(t, dir+"/amd64/sackd.charm", "amd64", third+"\n")
			return dir + "/amd64"
		},
		"slurmd.charm is not in": func(_ *refreshable, dir string) string {
			writeCharm(t, dir+"/slurmd.charm", "amd64", third)
			return dir
		},
		"are of different releases": func(_ *refreshable, dir string) string {
			unchecked(dir)
			writeCharm(t, dir+"/amd64/slurmd.charm", "amd64", "")
			return dir
		},
		"are muster-slurmd for amd64; remove one": func(_ *refreshable, dir string) string {
			unchecked(dir)
			writeCharm(t, dir+"/slurmd.charm", "amd64", third+"\n")
			return dir
		},
		"slurmd.charm: zip: not a valid zip file": func(_ *refreshable, dir string) string {
			require.NoError(t, os.Truncate(dir+"/amd64/slurmd.charm", 50))
			return dir
		},
		"cannot refresh: Juju runs commands only for an admin": func(r *refreshable, dir string) string {
			r.notAdmin = true
			return dir
		},
		"holds no charm of Muster":         func(*refreshable, string) string { return t.TempDir() },
		"cannot read the release's folder": func(_ *refreshable, dir string) string { return dir + "/SHA256SUMS" },
	} {
		r := newRefreshable(t)
		result := r.run("refresh --no-prompt", arrange(r, writeRelease(t, third)))
		assert.Equal(t, 1, result.code, message)
		assert.Contains(t, result.stderr, message)
		assert.Empty(t, r.refreshed, message)
	}
}
